"""Other people's headings. Every row is made up."""

import pytest

from ednet_gym import read_logs
from ednet_gym.core.errors import EdNetError
from ednet_gym.logs import LogWarning, describe

OWN = {
    "student_id": "pupil",
    "question_id": "exercise",
    "part": "unit",
    "correct": "passed",
    "timestamp": "when",
}
THREE_STEPS = "P1 / area:0 P1 / side:1 P2 / area:0"


def test_own_names_need_no_catalog(read):
    found = read("own-names.csv", contents=None, columns=OWN)
    assert found.by_student == {"p1": "ex-1:1 ex-2:0", "p2": "ex-1:1"}
    assert found.parts == ["fractions", "angles", "fractions"]
    assert describe(found.steps.report) == [
        "Read 3 answers (67% correct) of 2 students, in 2 parts.",
        "  answer table, 1 file: student_id=pupil, question_id=exercise, correct=passed, "
        "part=unit, timestamp=when",
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "columns={'question_id': 'HEADING', 'correct': 'HEADING'}"),
        (OWN | {"correct": "pased"}, "None is called 'pased'.*columns={'correct': 'HEADING'}"),
        (OWN | {"timestamp": "wehn"}, "No file has the column 'wehn'"),
        ({k: v for k, v in OWN.items() if k != "student_id"}, "columns={'student_id': ''}"),
    ],
)
def test_a_refusal_lists_the_columns_and_the_option(read, columns, message):
    with pytest.raises(EdNetError, match=message) as refusal:
        read("own-names.csv", contents=None, columns=columns)
    assert "'pupil', 'exercise', 'unit', 'passed', 'when'" in str(refusal.value)


def test_columns_apply_wherever_their_heading_is(read):
    catalog = "Exercise,Unit\nex-1,a\nex-2,b\n"
    later = "student_id,question_id,correct,timestamp\np2,ex-2,0,2024-05-01\n"
    found = read("own-names.csv", later, contents=catalog, columns=OWN)
    assert (found.by_student["p2"], found.parts) == ("ex-1:1 ex-2:0", list("abab"))


def test_a_toolkits_table_and_one_heading_in_two_roles(read):
    text = "user_id\titem_id\ttimestamp\tcorrect\tskill_id\n3\t10\t0\t1\t2.0\n3\t9\t0\t0\t\n"
    found = read(text, contents=None)
    assert (found.answers, found.parts) == ("10:1 9:0", ["2", "(no skill)"])
    text = "user_id,log_id,sequence_id,correct\n1,8,70,1\n1,5,71,0\n"
    columns = {"question_id": "sequence_id", "part": "sequence_id", "order_id": "log_id"}
    found = read(text, contents=None, columns=columns)
    assert (found.answers, found.parts) == ("71:0 70:1", ["71", "70"])


def test_a_question_in_two_parts_gets_its_commonest(read):
    rows = "".join(f"s{student},1,y,0\n" for student in range(11))
    found = read("student,question,skill,correct\na,1,x,1\n" + rows, contents=None)
    assert found.parts == ["y"] * 12


def test_ednet_and_chosen_answers_need_a_catalog(read):
    with pytest.raises(EdNetError, match="EdNet KT1 file, which needs its catalog"):
        read("timestamp,solving_id,question_id,user_answer,elapsed_time\n", contents=None)
    with pytest.raises(EdNetError, match="correct_answer, as in contents="):
        read("student_id,question_id,part,user_answer\n", contents=None)


def test_logs_without_students(read):
    text = "question_id,correct,when,card\n2,1,2025-03-04,x\n1,0,2025-03-03,x\n"
    found = read(text)
    assert found.by_student == {"log0": "1:0 2:1"} and "one student's" in found.notes
    with pytest.raises(EdNetError, match="if each file is another student's"):
        read(text, text)
    assert list(read(text, text, columns={"student_id": ""}).by_student) == ["log0", "log1"]


def test_a_column_of_students_in_another_encoding_is_not_overlooked(read, write):
    log = write("t.csv", "learner,question_id,correct\nZoé,1,1\nAl,1,0\n".encode("latin-1"))
    with pytest.raises(EdNetError, match="no column student_id"):
        read(log)


def test_one_id_with_two_addresses_in_two_files(read):
    logs = [f"student,email,question,correct\nSam,{name}@example.org,{name},1\n" for name in "12"]
    with pytest.raises(EdNetError, match=r"log1\.csv, line 2: 'Sam' has another email"):
        read(*logs)
    assert read(*logs, columns={"email": ""}).by_student == {"Sam": "1:1 2:1"}


@pytest.mark.parametrize(
    "text",
    [
        "7,3\n4,4,9\n2,2,5\n1,0,1\nNA\nNA\n",
        'uid,questions,responses\n7,"4,4,9","1,0,1"\n',
        'user_id,question_id,correct\n7,"[4, 4, 9]","[1, 0, 1]"\n',
    ],
)
def test_a_sequence_on_one_line_is_refused_as_that(read, text):
    with pytest.raises(EdNetError, match="a whole sequence on one line is not read"):
        read(text, contents=None)


def test_a_kc_model_of_one_component_is_passed_over(read):
    header = "Anon Student Id\tProblem Name\tFirst Attempt\tKC (Default)\tKC (Mine)\n"
    found = read(header + "s\tP1\tcorrect\tall\tx\ns\tP2\thint\tall\ty\n", contents=None)
    assert found.parts == ["x", "y"]


def test_assistments(read):
    found = read("assistments.csv", contents=None)
    assert (found.answers, found.seconds) == ("101:0 102:1 103:1", [21, 7, 8])
    assert found.steps.catalog.part_names == ("Ratios", "(no skill)")
    assert found.dropped == {"further row of one answer": 1} and not found.warnings


@pytest.mark.parametrize(
    "text",
    [
        "order_id,user_id,problem_id,correct,skill_id\n9,1,6,1,4_9\n2,1,5,0,3\n",
        "order_id,user_id,problem_id,correct,skill_id,skill_name\n9,1,6,1,4,\n2,1,5,0,8,3\n",
        "problem_log_id,skill,problem_id,user_id,start_time,correct\n"
        "1,4,6,1,2012-09-28 15:11:27\t,1\n2,3,5,1,2012-09-28 15:10:00.5,0\n",
    ],
    ids=["collapsed", "a skill without a name", "2012"],
)
def test_assistments_other_editions(read, text):
    found = read(text, contents=None)
    assert (found.answers, found.parts) == ("5:0 6:1", ["3", "4"])


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("datashop-transactions.txt", [12, None, 9]), ("datashop-steps.txt", [32, None, 9])],
)
def test_datashop(read, write, cases, name, seconds):
    export = write(
        "ds.zip", {"README.txt": "About this export\n", name: (cases / name).read_text()}
    )
    for log in (name, export):
        found = read(log, contents=None)
        assert (found.answers, found.seconds) == (THREE_STEPS, seconds)
        assert found.parts == ["area", "side", "area"] and not found.warnings


def test_datashop_with_several_models_samples_and_stray_quotes(read):
    header = (
        "Sample\tAnon Student Id\tTime\tProblem Name\tProblem View\tStep Name\tAttempt At Step\t"
        "Outcome\tKC Category (A)\tKC (A)\tKC (A)\tKC (B)\n"
    )
    row = '{}\ts\t2024-03-04 09:00:0{}\tP\t{}\t"x\t1\t{}\t\ta\tsecond\tb\n'
    rows = [("All", 1, 1, "HINT"), ("Mine", 1, 1, "HINT"), ("All", 2, 2, "CORRECT")]
    text = header + "".join(row.format(*cells) for cells in [*rows, ("All", 3, 3, "STUDY")])
    found = read(text, contents=None)
    assert (found.answers, found.parts) == ('P / "x:0 P / "x:1', ["a", "a"])
    assert "KC model 'KC (A)'. To use 'KC (B)'" in found.notes
    other = read(text, contents=None, columns={"part": "KC (B)"})
    assert other.parts == ["b", "b"] and not other.notes


def test_the_kdd_cups_files(read, cases):
    text = (cases / "datashop-steps.txt").read_text()
    changes = {"First Attempt": "Correct First Attempt", "KC (": "KC(", "\t32\t": "\t32.125\t"}
    for old, new in (changes | {"hint": "0", "incorrect": "0", "\tcorrect": "\t1"}).items():
        text = text.replace(old, new)
    found = read(text, contents=None)
    assert (found.answers, found.seconds) == (THREE_STEPS, [32.125, None, 9])


def test_kaggle(read):
    found = read("kaggle-riiid.csv")
    assert (found.answers, found.seconds) == ("1:1 3:0 2:1", [21, 34, None])
    assert found.dropped == {"lecture not in the catalog": 1}
    assert found.steps.timestamps.tolist() == [0, 40_000, 200_000]


def test_kaggles_bundles_and_lectures(read, write, cases):
    write("bank/questions.csv", (cases / "questions.csv").read_text())
    bank = write("bank/lectures.csv", "lecture_id,tag,part,type_of\n1,5,angles,concept\n").parent
    header = (cases / "kaggle-riiid.csv").read_text().splitlines()[0]
    rows = [
        *("0,0,7,1,0,0,3,1,,", "1,0,7,2,0,0,3,0,,", "2,5,7,1,1,1,-1,-1,,"),
        *("3,9,7,3,0,2,3,1,4000.0,True", "4,0,8,4,0,2,3,1,7000.0,True"),
    ]
    found = read("\n".join([header, *rows]), contents=bank)
    assert (found.answers, found.seconds) == ("1:1 2:0 1:2 3:1 4:1", [4, 4, None, None, None])
    assert found.parts[:3] == ["fractions", "fractions", "angles"]


def test_eedi(read):
    subjects = 'QuestionId,SubjectId\n5,"[3, 32, 39, 225]"\n6,"[3, 49, 62, 70]"\n'
    header = "QuestionId,UserId,AnswerId,IsCorrect,CorrectAnswer,AnswerValue"
    undated = f"{header}\n5,1,20,1,2,2\n6,1,21,0,2,4\n"
    with pytest.raises(EdNetError, match=r"not in time order.*columns={'timestamp': ''}"):
        read(undated, contents=subjects)
    found = read(undated, contents=subjects, columns={"timestamp": ""})
    assert (found.answers, found.parts) == ("5:1 6:0", ["32", "49"])
    rows = "5,1,20,1,2,2,2020-01-02 10:00:00.000\n6,1,21,0,2,4,2020-01-01 10:00:00.000\n"
    dated = read(f"{header},DateAnswered\n{rows}", contents=subjects)
    assert dated.answers == "6:0 5:1" and not dated.warnings


def test_leaving_out_a_large_share_warns(write, cases):
    text = "student_id,question_id,correct\n" + "a,1,1\n" * 9 + "a,2,\n"
    assert not read_logs(write("t.csv", text), cases / "questions.csv").attrs["understood"][
        "warnings"
    ]
    with pytest.warns(LogWarning, match=r"2 of 11 rows \(18%\) were left out \(blank answer: 2\)"):
        read_logs(write("t.csv", text + "a,2,\n"), cases / "questions.csv")
