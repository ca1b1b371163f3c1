"""`ednet-gym recommend`, and the loop from serving to off-policy values. All logs are generated."""

import csv
import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from ednet_gym import load_dataset, load_mdp, ope, policy_iteration, policy_value, read_logs
from ednet_gym.tutor import Tutor
from tests.tutor.made_up import parameters, save

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v2"
PAGE = Path(__file__).parents[2] / "docs" / "tutor.md"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def enter_answers(path, answer=lambda row: 1):
    rows = [row | {"correct": answer(row) if row["question_id"] else ""} for row in rows_of(path)]
    save_rows(path, rows)
    return rows


@pytest.fixture
def made_up(tmp_path):
    return save(tmp_path, parameters(2))


def test_the_manuals_commands_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, lines = np.random.default_rng(0), ["student_id,question_id,part,correct,timestamp"]
    for pupil, day in np.ndindex(20, 15):
        item, correct = random.integers(40), random.integers(2)
        lines.append(f"p{pupil},ex-{item},unit {item % 3},{correct},2025-03-{day + 1:02} 10:00")
    Path("export.csv").write_text("\n".join(lines))
    for command in re.findall(r"^ednet-gym (.*)", PAGE.read_text("utf-8"), re.MULTILINE):
        arguments = command.replace("2027", "2127").split()  # so that the exam is never past
        finished = cli(*arguments)
        assert (finished.status, "Warning" in finished.err) == (0, False), finished.err
        if arguments[0] == "recommend":
            out = Path(arguments[arguments.index("--out") + 1])
            assert (
                len({row["student_id"] for row in enter_answers(out, lambda _: random.integers(2))})
                == 20
            )


def test_each_student_gets_what_the_tutor_gives_their_rows(cli, course, class_model):
    answers, catalog = course
    tutor, logs = Tutor(class_model), read_logs(answers, catalog)
    expected = {
        student: tutor.next_question(rows).question_id
        for student, rows in logs.groupby("student_id", observed=True)
    } | {"new": tutor.next_question([]).question_id}
    for contents in ([], ["--contents", catalog]):
        roster = ["--student", "new", "--student", "pupil 1"]
        found = cli("recommend", class_model, answers, *contents, *roster, "--json").json
        assert {row["student_id"]: row["question_id"] for row in found["students"]} == expected
    assert "pupil 39" in cli("recommend", class_model, answers).out


def test_ednets_own_files_with_a_bundled_id(cli, ednet_dir, tmp_path):
    arguments = (ednet_dir / "levels" / "KT4", "--contents", ednet_dir / "contents", "--json")
    logs = read_logs(arguments[0], arguments[2])
    base, policy = "EdNet/Base-Original-v0", tmp_path / "policy.npy"
    np.save(policy, policy_iteration(load_mdp(base)).policy)
    for model, own in (("EdNet/Course-Original-v0", ()), (base, ("--policy", policy))):
        students = cli("recommend", model, *arguments, *own).json["students"]
        tutor = Tutor(model, *own[1:])
        assert len(students) == 3
        for row in students:
            advice = tutor.next_question(logs[logs.student_id == row["student_id"]])
            assert (row["question_id"], row["p_correct"]) == (advice.question_id, advice.p_correct)


def test_ids_stay_text_in_a_spreadsheet_and_read_back_the_same(cli, tmp_path):
    students = ["007", "7", "1e5", "=1+1", "@me", "-3", "'tis", 'Zoë "Z", jr', "MARCH1"]
    parts = {"007": "=SUM(A1)", "7": "1-2", "1e5": "01", "+q": "TRUE"}
    rows = [
        {"student_id": student, "question_id": question, "part": part, "correct": (i + j) % 2}
        for i, student in enumerate(students)
        for j, (question, part) in enumerate([*parts.items()] * 3)
    ]
    log, model, out = tmp_path / "log.csv", tmp_path / "model", tmp_path / "next.csv"
    save_rows(log, rows)
    assert cli("build", log, "--course", "--out", model).status == 0
    arguments = ("recommend", model, log, "--explore", 1, "--seed", 1, "--out", out, "--json")
    served = [
        (r["student_id"], r["question_id"], r["part"]) for r in cli(*arguments).json["students"]
    ]
    assert {question for _, question, _ in served} == set(parts)

    written = enter_answers(out)
    cells = {row[name] for row in written for name in ("student_id", "question_id", "part")}
    assert {cell for cell in cells if not cell.startswith("'")} == {"7", 'Zoë "Z", jr'}
    assert not [row for row in written if row["reason"].startswith(tuple("=+-@"))]
    read = read_logs(out)
    assert list(zip(read.student_id, read.item_id, read.part, strict=True)) == served
    assert sorted(read.student_id) == sorted(students)
    assert all(parts[question] == part for _, question, part in served)


def test_only_a_file_that_is_still_as_we_wrote_it_is_replaced(cli, made_up, tmp_path):
    out = tmp_path / "next.csv"
    arguments = ("recommend", made_up, "--student", "a", "--out")
    for theirs in (b"student_id,question_id\na,q1\n", b"", b"\xff\xfe\x00binary"):
        out.write_bytes(theirs)
        assert cli(*arguments, out).refused("not replaced") and out.read_bytes() == theirs
    for column, edit in [("correct", "0"), ("question_id", "p2-l1-0"), ("reason", "My choice")]:
        out.unlink()
        assert cli(*arguments, out).status == cli(*arguments, out, "--student", "b").status == 0
        edited = [rows_of(out)[0] | {column: edit}, rows_of(out)[1]]
        save_rows(out, edited)
        assert cli(*arguments, out).refused("has been changed") and rows_of(out) == edited
    assert cli(*arguments, made_up).refused("not replaced")


def test_a_file_of_an_earlier_release_reads_as_a_log(tmp_path):
    out = Path(shutil.copy(FIXTURES / "next.csv", tmp_path))
    enter_answers(out)
    columns = ["student_id", "item_id", "part", "level", "propensity"]
    assert read_logs(out)[columns].to_numpy().tolist() == [["=me", "007", "Fractions", 1, 1]]


def test_no_separator_or_line_end_in_an_id_splits_its_row(cli, made_up, tmp_path):
    names, out = ["x;=4+4;", "a\rb", "c\nd", "e\t=1"], tmp_path / "next.csv"
    roster = [option for name in names for option in ("--student", name)]
    assert cli("recommend", made_up, *roster, "--out", out).status == 0
    assert [row["student_id"] for row in rows_of(out)] == names
    assert all(f'\n"{name}",'.encode() in out.read_bytes() for name in names)


def test_a_week_of_questions_comes_back_as_a_log_in_its_order(cli, made_up, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "week.csv"
    log.write_text("student_id,question_id,part,correct\na,p1-l1-0,1,0\na,p2-l1-0,2,0\n")
    assert cli("recommend", made_up, log, "--student", "b", "--count", 5, "--out", out).status == 0
    served = enter_answers(out)
    assert [(row["student_id"], int(row["order_id"])) for row in served] == [
        *(("a", step) for step in range(3, 8)),
        *(("b", step) for step in range(1, 6)),
    ]
    read = read_logs([log, out])
    assert read.item_id.tolist()[2:] == [row["question_id"] for row in served]


@pytest.mark.parametrize("with_catalog", [False, True])
def test_new_questions_lose_no_student(cli, made_up, tmp_path, with_catalog):
    log, catalog, out = tmp_path / "week2.csv", tmp_path / "catalog.csv", tmp_path / "next.csv"
    log.write_text("student_id,question_id,correct\na,n1,0\na,p1-l3-0,1\nb,n1,1\nb,n2,1\n")
    catalog.write_text("question_id,part\nn1,1\nn2,7\np1-l3-0,1\n")
    finished = cli("recommend", made_up, log, "--out", out, *["--contents", catalog] * with_catalog)
    assert finished.status == 0, finished.err
    assert "3 of 4 answers" in finished.err and "Building the model again" in finished.err
    tutor = Tutor(made_up)
    assert [(row["student_id"], row["question_id"], row["order_id"]) for row in rows_of(out)] == [
        ("a", tutor.next_question([("p1-l3-0", True)]).question_id, "3"),
        ("b", tutor.next_question([]).question_id, "3"),
    ]


def test_users_text_stays_text_on_the_page_and_an_edited_page_is_kept(cli, made_up, tmp_path):
    page, markup = tmp_path / "class.html", "<script>alert(1)</script>"
    arguments = ("recommend", made_up, "--student", markup, "--page", page)
    assert cli(*arguments).status == 0
    html = page.read_text("utf-8")
    assert "<script" not in html and "&lt;script&gt;alert(1)" in html
    page.write_text(html + "My notes", "utf-8")
    assert cli(*arguments).refused("has been changed")


def test_a_page_too_large_is_refused_and_one_without_answers_is_not(
    cli, made_up, tmp_path, monkeypatch
):
    monkeypatch.setattr("ednet_gym.tutor.page.MAX_CELLS", 2)
    log, page, out = tmp_path / "log.csv", tmp_path / "class.html", tmp_path / "next.csv"
    log.write_text("student_id,question_id,correct\na,p1-l1-0,0\na,p2-l1-0,0\n")
    arguments = ("recommend", made_up, log, "--student", "b", "--page", page, "--out", out)
    assert cli(*arguments).refused("one class")
    assert not page.exists() and not out.exists()
    assert cli("recommend", made_up, "--student", "a", "--page", page).status == 0


def test_refusals_name_their_cause(cli, made_up, tmp_path):
    assert cli("recommend", made_up).refused("--student")
    assert cli("recommend", made_up, "--student", " ").refused("blank")
    assert cli("recommend", made_up, "--student", "a", "--explore", 10).refused("0 to 1")
    new = ("recommend", made_up, "--student", "a")
    assert cli(*new, "--count", 0).refused("Error: --count must")
    assert cli(*new, "--exam", "2099-06-01").refused("--exam", "--review")
    assert cli(*new, "--out", tmp_path / "next.XLSX").refused("End it in .csv")
    assert cli(*new, "--page", tmp_path / "class.pdf").refused("End it in .html")
    assert cli(*new, "--page", tmp_path / "a.html", "--out", tmp_path / "a.html").refused("same")


def serve(cli, model, students, rounds, explore, answer, *options):
    """Each round is a file. `answer` is blank for a student who has left."""
    files, rows = [], []
    roster = [option for student in students for option in ("--student", student)]
    for number in range(rounds):
        out = model.parent / f"round{number + 9}.csv"  # 10 is before 9 in the alphabet
        drawing = ("--explore", explore, "--seed", 0)
        finished = cli("recommend", model, *files, *roster, *drawing, *options, "--out", out)
        assert finished.status == 0, finished.err
        rows += enter_answers(out, answer)
        files.append(out)
    answered = [row for row in rows if row["correct"] != ""]
    return files, sorted(answered, key=lambda row: row["student_id"])


def assert_logged_as_served(data, mdp, served):
    """A model stores its students in a shuffled order, so the episodes are compared as a set."""
    expected, logged = defaultdict(list), defaultdict(list)
    for row in served:
        expected[row["student_id"]].append((int(row["level"]), float(row["propensity"])))
    levels = mdp.action_levels[data.actions]
    for episode, *step in zip(data.episodes, levels, data.propensities, strict=True):
        logged[episode].append(tuple(step))
    assert sorted(logged.values()) == sorted(expected.values())


def noise_of_pdis(data, table):
    """The standard error of per-decision importance sampling, computed plainly."""
    ratios = table[data.states, data.actions] / data.propensities
    paid = data.rewards * data.gamma**data.steps
    episodes = (data.episodes == episode for episode in range(data.n_episodes))
    returns = [np.cumprod(ratios[own]) @ paid[own] for own in episodes]
    return np.std(returns) / np.sqrt(len(returns))


def test_the_whole_loop_on_a_course_finds_the_true_value(cli, made_up, tmp_path):
    truth, random, rounds = load_mdp(made_up), np.random.default_rng(0), 4
    rules, made = truth.rules, truth.parameters
    kinds = {f"s{number:03}": number % 2 for number in range(800)}
    states = dict.fromkeys(kinds, 0)

    def answer(row):
        student, kind = row["student_id"], kinds[row["student_id"]]
        if student not in states:
            return ""
        pair = states[student], 4 * int(row["part"]) + int(row["level"]) - 5
        probability = made.p_correct(pair[1], rules.run_lengths[pair], rules.passed[pair])[kind]
        correct = int(random.random() < probability)
        states[student] = rules.next_states[pair][correct]
        if random.random() < made.p_leave()[kind, correct]:
            del states[student]
        return correct

    # Stay in the part of the run, or else take the first unpassed one; always at level 4.
    passed_first, run_part = truth.states[:, 0], truth.states[:, 2]
    parts = np.where(run_part > 0, run_part - 1, passed_first)
    target = 4 * parts + 3
    np.save(tmp_path / "target.npy", target)
    policy = ("--policy", tmp_path / "target.npy")
    files, served = serve(cli, made_up, kinds, rounds, 0.4, answer, *policy)
    assert (
        cli("build", *files, "--course", "--trajectories", "--out", tmp_path / "refitted").status
        == 0
    )
    data = load_dataset("logged", model=tmp_path / "refitted")
    assert_logged_as_served(data, truth, served)

    true_value = policy_value(truth, target, horizon=rounds)
    estimate = ope.pdis(data, target, horizon=rounds)
    noise = noise_of_pdis(data, np.eye(data.n_actions)[target])
    logged_value = data.rewards.sum() / data.n_episodes
    assert logged_value < estimate.value - 2 * noise
    assert estimate.value == pytest.approx(true_value, abs=2 * noise)


def test_the_whole_loop_on_the_papers_kind_finds_the_true_value(cli, tmp_path):
    # Question n is answered correctly with probability[n], whatever came before.
    random, probability, rounds = np.random.default_rng(0), [0.95, 0.7, 0.45, 0.2], 2
    rows = [
        {
            "student_id": student,
            "question_id": n,
            "part": "A",
            "correct": int(drawn < probability[n]),
        }
        for student in range(100)
        for n, drawn in enumerate(random.random(4))
    ]
    save_rows(tmp_path / "first.csv", rows)
    options = ("--features", "prev_correct", "--min-support", 1, "--trajectories", "--out")
    assert cli("build", tmp_path / "first.csv", *options, tmp_path / "first").status == 0
    np.save(tmp_path / "easiest.npy", np.full(load_mdp(tmp_path / "first").n_states, 1))
    # The class that is served is another: its two easiest questions have changed places.
    probability[:2] = 0.6, 0.9
    students = [f"s{number:03}" for number in range(500)]
    answer = lambda row: int(random.random() < probability[int(row["question_id"])])  # noqa: E731
    policy = ("--policy", tmp_path / "easiest.npy")
    files, served = serve(cli, tmp_path / "first", students, rounds, 0.8, answer, *policy)
    assert cli("build", *files, *options, tmp_path / "second").status == 0
    data, mdp = load_dataset("logged", model=tmp_path / "second"), load_mdp(tmp_path / "second")
    assert_logged_as_served(data, mdp, served)

    target = np.zeros((mdp.n_states, mdp.n_actions))
    target[:, 1:3] = 0.25, 0.75  # levels 1 and 2
    true_value = (0.25 * (0.6 * 1 - 0.4 * 8) + 0.75 * (0.9 * 2 - 0.1 * 6)) * (1 + 0.99)
    estimate, noise = ope.pdis(data, target), noise_of_pdis(data, target)
    logged_value = data.rewards.sum() / data.n_episodes
    assert logged_value < estimate.value - 2 * noise
    assert estimate.value == pytest.approx(true_value, abs=2 * noise)


def test_a_student_who_gets_fewer_questions_than_asked_is_counted(cli, made_up):
    new = ("recommend", made_up, "--student", "a")
    assert "1 student got fewer than 1,000" in cli(*new, "--count", 1000).out
    assert "fewer" not in cli(*new, "--count", 2).out
