"""Tables with a row a student. Every row is made up."""

import pytest

from ednet_gym.core.errors import EdNetError

KEYS = "question_id,part,correct_answer\nQ1,a,{}\nQ2,a,{}\n"


def test_a_gradebook(read):
    found = read("wide-gradebook.csv")
    assert found.by_student == {"s1": "1:1 2:0 4:1", "s2": "1:0 2:0 3:1 4:1"}
    assert not found.dropped and not found.warnings
    assert read("wide-gradebook.csv", contents=None).by_student == found.by_student
    with pytest.raises(EdNetError, match="needs headings such as Q1, or the ids of a catalog"):
        read("Name,Adding,Halving\nann,1,0\n", contents=None)


def test_a_gradebook_as_a_teacher_keeps_it(read):
    text = "Class 7b\nPupil;Form;2;1;9;Total\nAnn;7b;0,5;2;1;3,5\nAverage;;0,5;2;1;3,5\n"
    found = read(text, columns={"student_id": "Pupil"}, pass_mark=1)
    assert (found.by_student, found.dropped) == ({"Ann": "2:0 1:1"}, {"row of totals": 1})
    assert found.understood["layouts"][0]["unused"] == ["Form", "9", "Total"]
    assert "such questions: '9'." in found.warnings
    with pytest.raises(EdNetError, match=r"line 2: .* student_id\. .*'Pupil'"):
        read(text)
    assert read(",1,2\nann,1,0\n").by_student == {"ann": "1:1 2:0"}


def test_rows_without_a_header_are_no_gradebook(read):
    with pytest.raises(EdNetError, match="no header was found"):
        read("s1,2,1\ns1,1,0\n")
    with pytest.raises(EdNetError, match="columns found are 'who', 'what', 'how'"):
        read("who,what,how\ns1,1,1\n,,1\n")


@pytest.mark.parametrize(
    "text",
    [
        "Name,Q1 /0.5,Q2 /4\nann,0.5,1\n",
        "Name;Q1/0,50;Q2/4,00\nann;0,50;1,00\n",
        "Name,Q1 (out of 0.5),Q2 (max 4)\nann,0.5,1\n",
        "Name,Q1 (0.5 pts),Q2 [4 marks]\nann,0.5,1\n",
        "Name,Q1,Q2\nann,0.5/0.5,1 out of 4\n",
        "Name,Q1,Q2\n    Points Possible,0.5,4\nann,0.5,1\n",
        "Name,Q1,Q2\nann,0.5,1\nMax marks:,0.5,4\n",
        "Name,Q1 (0.5),Q2 - 4 points\nann,0.5,1\n",
        "Name,Q1,Q2\nMarks available,0.5,4\nann,0.5,1\n",
        "Out of,0.5,4\nName,Q1,Q2\nann,0.5,1\n",
        "student,question,correct,points available\nann,Q1,0.5,0.5\nann,Q2,1,4\n",
        "Name,Q1,Q2\nann,100%,25%\n",
        "student,question,correct,max_score\nann,Q1,0.5,0.5\nann,Q2,1,4\n",
    ],
)
def test_the_pass_mark_is_a_share_of_a_stated_maximum(read, text):
    for catalog in (None, "question_id,part\nQ1,a\nQ2,b\n"):
        assert read(text, contents=catalog, pass_mark=1).by_student == {"ann": "Q1:1 Q2:0"}
    assert read(text, contents=None, pass_mark=0.25).answers == "Q1:1 Q2:1"
    with pytest.raises(EdNetError, match="neither full marks nor 0"):
        read(text, contents=None)


def test_a_pass_mark_in_points_is_refused_beside_a_maximum(read):
    with pytest.raises(EdNetError, match="a share of it"):
        read("Name,Q1 /4\nann,3\n", contents=None, pass_mark=2)


def test_ones_and_zeros_headed_correct_are_no_points(read):
    text = "student,question,correct,points_possible\nann,1,1,5\nann,2,0,5\n"
    assert read(text).answers == "1:1 2:0"


def test_a_slash_in_a_title_is_no_maximum(read):
    catalog = "question_id,part\nQuiz 3/4,a\nWhat is 6 / 2,a\n"
    found = read("Name,Quiz 3/4,What is 6 / 2\nann,1,1\n", contents=catalog)
    assert found.steps.outcomes.tolist() == [1, 1]


def test_names_that_could_label_a_summary(read):
    text = "Surname,First name,Q1,Q2\nMean,Sok,1,0\nFenn,Max,1,1\nGroup average,,1,0.5\n"
    assert list(read(text, contents=None).by_student) == ["Max Fenn", "Sok Mean"]
    assert list(read("No,Name,Q1\n1,ann,1\n2,Average,1\n", contents=None).by_student) == ["ann"]
    assert list(read("Name,Q1\nMax,1\n", contents=None).by_student) == ["Max"]
    with pytest.raises(EdNetError, match="line 2: 'Max' may be a student"):
        read("Name,Q1,Q2\nMax,2,4\nann,1,4\n", contents=None, pass_mark=1)


def test_one_name_in_two_rows(read):
    text = "Name,Q1,Q2\nSam,0,0\nSam,1,1\n"
    with pytest.raises(EdNetError, match="'Sam' has several rows"):
        read(text, contents=None)
    found = read(text, contents=None, columns={"student_id": "Name"})
    assert found.answers == "Q1:0 Q2:0 Q1:1 Q2:1"


@pytest.mark.parametrize(
    ("heading", "later", "earlier"),
    [("Taken", "10 March 2025", "3 March 2025"), ("Attempt", 2, 1), ("order_id", 20, 3)],
)
def test_a_students_rows_are_sorted_and_their_columns_are_not(read, heading, later, earlier):
    found = read(f"Name,{heading},Q1,Q2\nann,{later},1,1\nann,{earlier},0,1\n", contents=None)
    assert found.answers == "Q1:0 Q2:1 Q1:1 Q2:1"


def test_chosen_answers_are_marked_unless_they_could_be_marks(read):
    assert read("Name,Q1,Q2\nann,3,1\n", contents=KEYS.format(3, 2)).answers == "Q1:1 Q2:0"
    assert read("Name,Q1,Q2\nann,0,1\n", contents=KEYS.format("B", "C")).answers == "Q1:0 Q2:1"
    text, catalog = "Name,Q1,Q2\nann,False,True\n", KEYS.format("false", "false")
    with pytest.raises(EdNetError, match="cells='marks' or cells='answers'"):
        read(text, contents=catalog)
    assert read(text, contents=catalog, cells="marks").answers == "Q1:0 Q2:1"
    assert read(text, contents=catalog, cells="answers").answers == "Q1:1 Q2:0"


def test_points_beside_a_chosen_answer_are_its_mark(read):
    text = "Name,Q1,Q1 points,Q2,Points - Q2\nann,False,1,True,0\n"
    assert read(text, contents=None).answers == "Q1:1 Q2:0"


def test_moodle(read):
    text = (
        '\ufeff"Last name","First name","Email address",Status,Started,Completed,Duration,'
        'Grade/10.00,"Q. 1 /3.33","Q. 2 /6.67"\n'
        'Fenn,Ida,i@example.org,Finished,"10 March 2025  9:10 AM","10 March 2025  9:15 AM",'
        '"5 mins",3.33,3.33,"Requires grading"\n'
        'Fenn,Ida,i@example.org,Finished,"3 March 2025  1:10 PM","3 March 2025  1:15 PM",'
        '"5 mins",5.67,-1.00,6.67\n'
        'Reed,Uma,u@example.org,"In progress","3 March 2025  1:10 PM",-,-,-,-,\'-\n'
        "Reed,Oli,o@example.org,-,-,-,-,-,-,-\n"
        '"Overall average",,,,,,,4.50,1.17,6.67\n'
    )
    found = read(text, contents=None)
    assert found.by_student == {"i@example.org": "Q. 1:0 Q. 2:1 Q. 1:1"}


def test_canvas(read):
    text = (
        'name,id,sis_id,section,section_id,submitted,attempt,7: Read this.,0.0,"8: Is 9\nodd?",2.0,'
        "9: Q1 (2 pts),1,n correct,n incorrect,score\n"
        "Sam Lee,1,,7B,4,2025-03-04 09:10:05 UTC,2,,0,False,0.0,,,0,1,0\n"
        "Sam Lee,2,,7B,4,2025-03-03 09:11:00 UTC,1,,0,True,2.0,,0,1,1,2\n"
        "Sam Lee,1,,7B,4,2025-03-03 09:10:00 UTC,1,,0,True,2.0,x,1,2,0,3\n"
    )
    found = read(text, contents="question_id,part\n7,a\n8,a\n9,b\n")
    assert (found.by_student, found.dropped) == ({"1": "8:1 9:1 8:0", "2": "8:1 9:0"}, {})
    assert "'9: Q1 (2 pts)'" in read(text, contents="question_id,part\n7,a\n8,a\n").warnings
    assert read(text, contents=None).steps.catalog.item_ids[0] == "8: Is 9 odd?"


def test_google_forms(read):
    titles = "".join(f',"{t}","{t} [Score]","{t} [Feedback]"' for t in ("Class", "Pick", "Pick"))
    text = (
        f'"Timestamp","Total score"{titles}\n'
        '"2025/03/03 9:10:31 AM GMT+1","2.00 / 3","7b","-- / 0","",'
        '"a","2.00 / 2","","b","0.00 / 1",""\n'
        '"2025/03/03 3:11:02 AM EST","1.00 / 3","7b","-- / 0","",'
        '"b","0.00 / 2","","a","1.00 / 1",""\n'
    )
    with pytest.raises(EdNetError, match="If each row is another student"):
        read(text, contents=None)
    found = read(text, contents=None, columns={"student_id": ""})
    assert list(found.by_student.values()) == ["Pick:1 Pick (2):0", "Pick:0 Pick (2):1"]
    assert found.steps.timestamps[0] == 1_740_989_431_000  # 08:10:31 UTC
    assert not found.dropped and not found.warnings


def test_two_gradebooks_may_be_of_one_quiz_or_of_two(read):
    logs = [f"Name,Date,Q1\nann,2025-03-0{day},{day % 2}\n" for day in (4, 3)]
    with pytest.raises(EdNetError, match="quizzes='same' or quizzes='different'"):
        read(*logs, contents=None)
    assert read(*logs, contents=None, quizzes="same").answers == "Q1:1 Q1:0"
    for catalog in (None, "question_id,part\nlog0: Q1,a\nlog1: Q1,b\n"):
        assert read(*logs, contents=catalog, quizzes="different").answers == "log1: Q1:1 log0: Q1:0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Name,Q1,Q2\nann,TRUE,FALSE\n", "cells='marks' or cells='answers'"),
        ("Name,Q1,Q2,Q1\nann,1,0,1\n", "the column Q1 twice"),
        ("Name,Q1,Q1 max\nann,1,4\n", "its maximum in a column"),
        ("Name,Q1,Q2\nWeight,4,2\nann,1,2\n", "line 2: 'Weight' may be a student"),
        ("Name,Q1,Q2\nTotal marks,4,2\nann,1,2\n", "line 2: 'Total marks' may be a student"),
        ("Name,Q1,Q2\na,1,0\nb,1,1\nc,1,1\nMoyenne,1,0.67\n", "line 5: 'Moyenne' seems to sum up"),
        ("Name,Q1,Q2\na,1,0\nb,1,1\nc,1,1\nSumme,3,2\n", "line 5: 'Summe' seems to sum up"),
        ("Name,Q1,Q2\na,1,0\nb,1,1\nFacility,100%,50%\n", "line 4: 'Facility' seems to sum up"),
        ("Name,Date,Q1\nSam,2025-03-03,1\nSam,2025-03-03,0\n", "'Sam' has several rows"),
        ("Name,Class,Attempt,Q1\nSam,7a,1,1\nSam,7b,2,0\n", "'Sam' has another Class"),
        ("Name,Student No.,Q1\nSam,1,1\nSam,2,0\n", "'Sam' has another Student No"),
        ("Name,Mail,Q1\nIda,i@example.org,1\nIda F,I@example.org,0\n", "same Mail as 'Ida'"),
        ("ID,Email,Q1\n1,i@example.org,1\n2,i@example.org,0\n", "'student_id': 'Email'"),
    ],
)
def test_a_gradebook_that_could_be_misread_is_refused(read, text, message):
    with pytest.raises(EdNetError, match=message):
        read(text, contents=None, pass_mark=1)


def test_a_name_beside_a_surname(read):
    text = "Name,Surname,Q1\nSam,Lee,1\nSam,Roe,0\n"
    with pytest.raises(EdNetError, match="'student_id': 'Surname'"):
        read(text, contents=None)
    found = read(text, contents=None, columns={"student_id": "Surname"})
    assert found.by_student == {"Sam Lee": "Q1:1", "Sam Roe": "Q1:0"}


def test_the_key_is_no_student(read):
    found = read("Name,Q1,Q2\nANSWERS,B,C\nann,B,A\n", contents=KEYS.format("B", "C"))
    assert found.by_student == {"ann": "Q1:1 Q2:0"}


def test_a_forms_questions_may_be_titled_like_our_columns(read):
    titles = "".join(f",{t},{t} [Score]" for t in ("Question", "Correct", "Order"))
    text = f'Username{titles}\ni@example.org,a,"0,00 / 1",yes,"2,50 / 2,5",b,-- / 1\n'
    assert read(text, contents=None).answers == "Question:0 Correct:1"


ESSAY = "name,id,1: Odd?,1.0,2: Even?,1.0,3: Explain.,4.0,n correct,n incorrect\n"


@pytest.mark.parametrize(
    ("rows", "marks"),
    [
        # The teacher has marked one essay so far.
        ("A,1,x,1,x,1,x,0,3,0\nB,2,x,0,x,1,x,0,2,1\nC,3,x,0,x,0,x,4,1,2\n", [1, 1, 0, 1, 0, 0, 1]),
        # Every student has a wrong answer too.
        ("A,1,x,1,x,0,x,0,2,1\nB,2,x,0,x,1,x,0,2,1\n", [1, 0, 0, 1]),
        # The third question is not an essay here.
        ("A,1,x,1,x,1,x,0,2,1\n", [1, 1, 0]),
    ],
)
def test_canvas_zeros_that_are_not_incorrect_are_left_out(read, rows, marks):
    assert read(ESSAY + rows, contents=None).steps.outcomes.tolist() == marks


def test_an_essay_that_cannot_be_told_from_a_wrong_answer_is_refused(read):
    text = ESSAY + "A,1,x,1,x,0,x,0,2,1\n"
    with pytest.raises(EdNetError, match=r"line 2: .*n incorrect"):
        read(text, contents=None)
    assert read(text, contents=None, columns={"n_incorrect": ""}).steps.outcomes.tolist() == [
        1,
        0,
        0,
    ]


def test_a_dash_is_wrong_only_in_a_finished_attempt(read):
    text = "id,Status,Q. 1 /1.00,Q. 2 /1.00\n1,Finished,-,Requires grading\n2,Never submitted,1,-\n"
    found = read(text, contents=None)
    assert found.by_student == {"1": "Q. 1:0", "2": "Q. 1:1"}
    assert list(found.steps.report["repaired"].values()) == [1]


@pytest.mark.parametrize(
    "text",
    [
        "Surname,First name,Email address,Q1\nLee,Sam,a@example.org,1\nLee,Kim,a@example.org,0\n",
        "student_id,Student Name,question_id,correct\n9,Sam,1,1\n9,Kim,2,0\n",
        "student_id,name,question_id,correct\n9,Sam,1,1\n9,Kim,1,0\n",
    ],
)
def test_one_id_with_two_names_is_refused(read, text):
    with pytest.raises(EdNetError, match=r"line 3: .*has another.*'name': ''"):
        read(text, contents=None)
    assert len(read(text, contents=None, columns={"name": ""}).by_student) == 1


@pytest.mark.parametrize(
    "rows",
    ["9,Area,1,1\n9,Angles,2,0\n", "9,Quiz,1,1\n9,Retake,1,0\n8,Quiz,1,1\n8,Retake,1,0\n"],
)
def test_a_name_may_be_that_of_a_question_or_a_quiz(read, rows):
    found = read("student_id,name,question_id,correct\n" + rows)
    assert len(found.steps.items) == rows.count("\n")
