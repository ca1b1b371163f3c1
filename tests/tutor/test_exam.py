"""`Tutor` and `recommend` toward an exam, on a Review model. All logs are generated."""

import csv
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from ednet_gym import EdNetError, Tutor, build, read_logs

TODAY, EXAM = "2027-05-01", "2027-06-01"
DAYS = ("--today", TODAY, "--exam", EXAM)


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """A log of three learners' flashcards in April, and its model."""
    folder, random = tmp_path_factory.mktemp("cards"), np.random.default_rng(0)
    rows = [
        (learner, f"card {random.integers(30)}", "French", int(random.random() < 0.6), when)
        for learner in ("ana", "bo", "cy")
        for when in pd.date_range("2027-04-01 09:00", "2027-04-28 09:00", periods=82).floor("s")
    ]
    frame = pd.DataFrame(
        rows, columns=["student_id", "question_id", "part", "correct", "timestamp"]
    )
    frame.to_csv(folder / "cards.csv", index=False)
    build(folder / "cards.csv", out=folder / "model", review=True)
    return folder / "model", folder / "cards.csv", frame


def test_every_way_in_gives_the_same_questions_for_today(cli, cards):
    model, log, frame = cards
    tutor, own, read = Tutor(model), frame[frame.student_id == "bo"], read_logs(log)
    triples = list(zip(own.question_id, own.correct, own.timestamp, strict=True))
    expected = tutor.next_questions(triples, 5, exam=EXAM, today=TODAY)
    assert len({advice.question_id for advice in expected}) == 5
    seconds = own.timestamp.map(pd.Timestamp.timestamp)
    forms = [
        own[::-1],
        own.astype({"timestamp": str}),
        own.assign(timestamp=seconds),
        triples[::-1],
    ]
    for form in (*forms, read[read.student_id == "bo"]):
        assert tutor.next_questions(form, 5, exam=date(2027, 6, 1), today=TODAY) == expected
    found = cli("recommend", model, log, *DAYS, "--count", 5, "--json").json["students"]
    assert found[5:10] == [{"student_id": "bo"} | vars(advice) for advice in expected]

    for advice in expected:
        assert advice.p_correct == tutor.predict(own, advice.question_id, today=TODAY)
        record = own.correct[own.question_id == advice.question_id]
        if len(record):
            assert ("right" if record.iloc[-1] else "wrong") in advice.reason
        else:
            assert f"{own.correct.sum()} of {len(own)} correct" in advice.reason


def test_the_chance_now_fades_and_today_is_the_default(cards):
    tutor, now = Tutor(cards[0]), datetime.now()
    history = [("card 3", False, now - timedelta(hours=1))]
    soon, later = (tutor.predict(history, "card 3", today=now + timedelta(d)) for d in (0, 60))
    assert soon > later + 0.1
    assert tutor.predict(history, "card 3") == pytest.approx(soon, abs=1e-3)
    assert tutor.next_question(history, exam=now.date()).question_id


def test_todays_file_comes_back_as_a_dated_log(cli, cards, tmp_path):
    (model, log, _), out, page = cards, tmp_path / "today.csv", tmp_path / "class.html"
    assert "Chance correct" in cli("recommend", model, log, *DAYS).out
    assert (
        cli("recommend", model, log, *DAYS, "--count", 3, "--out", out, "--page", page).status == 0
    )
    assert "French" in page.read_text("utf-8")
    served = pd.read_csv(out).assign(correct=1)
    served.to_csv(out, index=False, quoting=csv.QUOTE_NONNUMERIC)
    assert served.timestamp.tolist() == [TODAY] * 9

    following = ("--today", "2027-05-02", "--exam", EXAM, "--count", 30, "--json")
    rows = cli("recommend", model, log, out, *following).json["students"]
    reasons = {(row["student_id"], row["question_id"]): row["reason"] for row in rows}
    for key in zip(served.student_id, served.question_id, strict=True):
        assert "right 1 day ago" in reasons[key]


def test_what_cannot_be_planned_is_refused_with_its_cause(cli, cards, tmp_path):
    model, log, frame = cards
    assert cli("recommend", model, log).refused("--exam", "2027-06-01")
    assert cli("recommend", model, log, "--exam", "2020-01-31").refused("2020-01-31 is in the past")
    assert cli("recommend", model, log, "--exam", "1/6/2027").refused("--exam must be a date")
    assert cli("recommend", model, log, "--exam", EXAM, "--today", "2027-04-10").refused(
        "after today"
    )
    for times in ({}, {"timestamp": range(len(frame))}):
        frame.drop(columns="timestamp").assign(**times).to_csv(tmp_path / "log.csv", index=False)
        assert cli("recommend", model, tmp_path / "log.csv", *DAYS).refused("date of every answer")
    with pytest.raises(EdNetError, match="date of every answer"):
        Tutor(model).next_question([("card 3", True)], exam=EXAM, today=TODAY)


@pytest.fixture(params=["Pacific/Auckland", "America/Los_Angeles"])
def far_from_utc(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_now_is_now_in_any_time_zone(cli, cards, tmp_path, far_from_utc):
    model, log, out = cards[0], tmp_path / "log.csv", tmp_path / "today.csv"
    tutor, then = Tutor(model), datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=1)
    local = then.astimezone().replace(tzinfo=None)
    # Both of these moments state their offset, so no time zone can change the answer.
    expected = tutor.predict([("card 3", False, then)], "card 3", today=then + timedelta(minutes=1))
    hours_later = tutor.predict([("card 3", False, then)], "card 3", today=then + timedelta(0.3))
    assert expected > hours_later + 0.02

    for stamp in (then, local, pd.Timestamp(local), str(local)):
        assert tutor.predict([("card 3", False, stamp)], "card 3") == pytest.approx(expected, 2e-3)
    for stamp in (then.isoformat(), local, int(then.timestamp())):
        log.write_text(f"student_id,question_id,part,correct,timestamp\na,card 3,French,0,{stamp}")
        assert tutor.predict(read_logs(log), "card 3") == pytest.approx(expected, 2e-3)
        arguments = ("recommend", model, log, "--exam", date.today(), "--count", 30, "--out", out)
        assert cli(*arguments).status == 0
        row = pd.read_csv(out).set_index("question_id").loc["card 3"]
        assert row.p_correct == pytest.approx(expected, 3e-3)
        assert row.timestamp == str(date.today()) and "within the last day" in row.reason
