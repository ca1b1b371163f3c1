import json
import re
import shutil

import numpy as np
import pytest

from ednet_gym import EdNetError
from ednet_gym.cli import main
from ednet_gym.suites.paper.study import tables
from ednet_gym.suites.paper.study.figures import choice_rows
from ednet_gym.suites.paper.study.findings import caveats, further_findings, main_findings
from ednet_gym.suites.paper.study.report import require_room
from tests.helpers import write_course


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    answers, catalog = write_course(folder)
    options = ["--contents", catalog, "--out", folder / "out", "--folds", 3, "--max-features", 3]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr("ednet_gym.suites.paper.study.analyses._RESAMPLES", 3)  # for speed
        main(["study", *map(str, [answers, *options])])
    assert not stopped.value.code
    return folder / "out"


@pytest.fixture
def results(report):
    return json.loads((report / "results.json").read_text())


def answer(results, word):
    findings = [*main_findings(results), *further_findings(results)]
    (found,) = (finding.answer for finding in findings if word in finding.question)
    return found


def between(low, high):
    return {"value": (low + high) / 2, "low": low, "high": high}


def test_a_course_of_ones_own_gives_a_whole_report(report, results):
    assert results["not_run"] == {} and "av_time" in results["skipped_features"]
    assert [len(results[k]) for k in ("in_sample_selections", "models", "validation")] == [2, 8, 3]
    for model in results["models"]:
        curve = model["behavior_curve"]
        assert abs(curve["value"][-1] - model["behavior"]) < curve["high"][-1] - curve["low"][-1]
    page = (report / "index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == page.count("srcset=") == 7
    assert len(list(report.glob("figures/*.png"))) == 7


def test_the_main_answers_come_first_and_every_section_is_linked(report):
    page = (report / "index.html").read_text(encoding="utf-8")
    first_screen = page[page.index("<h1") : page.index("<h2")]
    assert "Which features help" in first_screen and "learned policy beat" in first_screen
    assert "at random is worth" in first_screen and "about one topic" in first_screen
    sections = set(re.findall(r'<h2 id="([\w-]+)"', page))
    assert len(sections) == 10 and sections <= set(re.findall(r'href="#([\w-]+)"', page))
    assert set(re.findall(r'href="#([\w-]+)"', page)) <= set(re.findall(r'id="([\w-]+)"', page))


def test_the_report_names_no_input_file(report):
    for name in ("index.html", "results.json"):
        assert "answers.csv" not in (report / name).read_text(encoding="utf-8")


def test_the_starting_features_have_one_held_out_value(results):
    validated = results["validation"][0]["estimators"]["pooled"]["on_pooled"]["value"]
    assert results["rounds"][0]["value"] == pytest.approx(validated)
    assert f"it is worth {validated:.1f} " in answer(results, "beat")


def test_a_feature_is_credited_only_if_the_held_out_value_rises_and_its_gain_is_clear(results):
    tried = [
        {"feature": "av_fam", "value": 123.2, "gain": between(1, 12)},
        {"feature": "slow_answer", "value": 144.7, "gain": between(0.1, 9.5)},
        {"feature": "part_fam", "value": 150, "gain": between(-1, 9)},
        {"feature": "ssl", "value": 130, "gain": between(-3, -1)},
    ]
    results["rounds"] = [results["rounds"][0] | {"value": 140, "tried": tried, "chosen": "av_fam"}]
    found = answer(results, "features help")
    assert found.startswith("Of the 4 features that were tried, 1 helps.") and "av_fam" not in found
    assert "(slow_answer) raises the policy's value from 140.0 to 144.7" in found
    (table,) = tables.held_out_rounds(results)
    assert [row[-1] for row in table.rows] == ["", "unclear", "helps", "unclear", "hurts"]
    del tried[1]
    assert answer(results, "features help").startswith("None of the 3 features")


@pytest.mark.parametrize(
    ("pooled", "counts", "verdict", "check"),
    [
        ((1, 9), (1, 9), "Yes", "agrees"),
        ((1, 9), (-300, 100), "Yes", "too noisy to confirm or refute"),
        ((1, 9), (-9, -1), "These logs cannot tell", "the opposite"),
        ((-1, 9), (1, 9), "These logs cannot tell", "less reliable"),
        ((-9, -1), (-9, -1), "No", "agrees"),
    ],
)
def test_the_verdict_follows_both_judges(results, pooled, counts, verdict, check):
    found = results["validation"][0]["estimators"]["pooled"]
    found |= {"advantage_on_pooled": between(*pooled), "advantage_on_counts": between(*counts)}
    assert answer(results, "beat").startswith(verdict) and check in answer(results, "beat")


def test_the_simple_policies_face_the_same_test_as_the_learned_one(results):
    learned = results["validation"][0]["estimators"]["pooled"]["on_pooled"]["value"]
    simple = {name: found["value"] for name, found in results["simple_policies"].items()}
    assert simple["constant"] + simple["lead_over_constant"] == pytest.approx(learned)
    assert simple["random"] < simple["constant"]


@pytest.mark.parametrize(
    ("own", "constant", "expected"),
    [
        (19, 120, ["below random", "worth 120.0, which is 80% of the way"]),
        (50, 150, ["above random", "worth 150.0, which is at least as much"]),
        (40, 30, ["score the same", "worth 30.0. "]),
    ],
)
def test_the_context_follows_the_figures(results, own, constant, expected):
    pooled = results["validation"][0]["estimators"]["pooled"]
    pooled["on_pooled"]["value"], pooled["behavior_on_pooled"]["value"] = 140, own
    results["simple_policies"] |= {"random": {"value": 40}, "constant": {"value": constant}}
    found = answer(results, "simple")
    assert "at random is worth 40.0" in found and all(words in found for words in expected)


def test_a_model_promises_one_value_throughout(results):
    promised = tables.returns(results).rows[0][1]
    assert f"pooled model promises {promised}," in answer(results, "trusted")
    assert f"is worth {promised}." in answer(results, "other students")
    start = results["in_sample_selections"][0]["start_score"]
    assert start == pytest.approx(results["models"][0]["ecr"])


@pytest.mark.parametrize(("promised", "warned"), [(399, True), (300, False)])
def test_a_value_at_the_ceiling_is_explained(results, promised, warned):
    next(m for m in results["models"] if m["estimator"] == "counts")["ecr"] = promised
    assert ("more than 400" in answer(results, "trusted")) == warned


def test_students_and_parts_that_were_left_out_are_told(results):
    assert caveats(results) == []
    results |= {
        "students": 110,
        "students_read": 5111,
        "students_left_out": {"av_time: no answer times": 5001},
        "dropped_parts": {"algebra": "no answers"},
    }
    students, parts = caveats(results)
    assert students == "Only 110 of 5,111 students could be used: 5,001 have no answer times."
    assert "only 2 of 3 parts" in parts


def test_the_main_questions_are_answered_even_if_nothing_could_be_run(results):
    results |= {"rounds": [], "models": [], "validation": []}
    assert further_findings(results) == []
    assert "could be tried" in answer(results, "features help")
    assert "too few" in answer(results, "beat") and "too few" in answer(results, "simple")


@pytest.mark.parametrize("n_parts", [3, 30])
def test_the_heat_map_shows_every_action(n_parts):
    shares = np.random.default_rng(0).dirichlet(np.ones(5 * n_parts + 2))
    choices = {"by_part_and_level": shares[:-2].reshape(-1, 5), "lectures_of_no_part": shares[-2:]}
    rows = [row for _, row in choice_rows(choices, list(map(str, range(n_parts))))]
    assert np.nansum(rows) == pytest.approx(1) and len(rows) <= 23


def test_an_earlier_report_is_replaced_only_with_force(report):
    require_room(report, force=True)
    with pytest.raises(EdNetError, match="force"):
        require_room(report, force=False)


@pytest.mark.parametrize("name", ["index.html", "results.json", "figures/returns.png"])
def test_someone_elses_file_is_never_replaced(report, tmp_path, name):
    out = shutil.copytree(report, tmp_path / "out")
    (out / name).write_text('{"version": 1}')
    with pytest.raises(EdNetError, match="was not written by ednet-gym"):
        require_room(out, force=True)
