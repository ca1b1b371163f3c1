import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ednet_gym import EdNetError, load_dataset, load_mdp, policy_iteration, policy_value
from ednet_gym.core.model_folder import open_model
from ednet_gym.logs import read_steps
from ednet_gym.suites.difficulty import question_levels
from ednet_gym.suites.paper.fit.encoding import state_index, to_codes
from ednet_gym.suites.paper.fit.estimators import dropped_parts_warning
from ednet_gym.suites.paper.fit.fitter import PaperFitter
from perf.synthetic import generate
from tests.helpers import CORRECT, make_steps, random_steps


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    """The texts of some generated KT3 files by name, and their contents folder."""
    folder = tmp_path_factory.mktemp("synthetic")
    generate("KT3", 0.0001, folder)
    with zipfile.ZipFile(folder / "synthetic-KT3.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".csv")]
        return {Path(name).name: archive.read(name) for name in names}, folder / "contents"


def stored_arrays(files, contents, **options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with zipfile.ZipFile(folder / "logs.zip", "w") as archive:
            for member, text in files:
                archive.writestr(member, text)
        steps = read_steps(folder / "logs.zip", contents, **options)
        PaperFitter("mdp1", min_support=5).build(steps, folder / "model")
        return open_model(folder / "model").manifest["files"]


@settings(max_examples=4)
@given(st.randoms(use_true_random=False), st.sampled_from([1, 20_000, 1 << 22]))
def test_file_order_batch_size_and_repeated_rows_never_change_a_model(synthetic, random, batch):
    texts, contents = synthetic
    files = []
    for name in random.sample(sorted(texts), len(texts)):
        lines = texts[name].splitlines()
        repeated = random.randrange(1, len(lines))
        lines.insert(random.randint(repeated + 1, len(lines)), lines[repeated])
        files.append((name, b"\n".join(lines)))
    clean = stored_arrays(texts.items(), contents)
    assert stored_arrays(files, contents, batch_bytes=batch) == clean


def test_the_folder_records_how_it_was_made(tmp_path):
    steps = random_steps(0)
    fitter = PaperFitter(features="ssl,av_fam", estimator="counts", max_steps=20)
    summary = fitter.build(steps, tmp_path / "m")
    provenance = open_model(tmp_path / "m").provenance
    assert summary["steps"] + sum(summary["dropped"].values()) == len(steps.items)
    assert provenance["settings"]["max_steps"] == 20 and provenance["settings"]["min_support"] == 1
    assert provenance["bin_edges"]["ssl"] == [1, 2, 4, 9, 24, 74, 199]
    listed = {q: int(level) for level, ids in provenance["question_levels"].items() for q in ids}
    catalog, levels = steps.catalog, question_levels(steps, np.ones_like(steps.has_times))
    asked = ~catalog.is_lecture
    assert listed == dict(zip(catalog.item_ids[asked], levels[asked], strict=True))
    assert len(listed) == 24


@pytest.mark.parametrize("estimator", ["counts", "pooled"])
def test_stored_trajectories_are_the_counted_steps(tmp_path, estimator):
    features = ["ssl", "av_fam"] + ["av_time"] * (estimator == "counts")
    fitter = PaperFitter(features=features, estimator=estimator, min_support=12)
    summary = fitter.build(random_steps(3), tmp_path / "m", trajectories=True)
    assert ("steps into a dead end" in summary["dropped"]) == (estimator == "counts")
    data, mdp = load_dataset("logged", model=tmp_path / "m"), load_mdp(tmp_path / "m")
    students = np.zeros_like(mdp.support)
    for _, state, action in set(zip(data.episodes, data.states, data.actions, strict=True)):
        students[state, action] += 1
    is_kept = students >= (3 if estimator == "pooled" else 1)
    assert (data.counts * is_kept == mdp.support).all() and len(data) == summary["steps"]
    assert not mdp.available[data.states, data.actions].all()


def test_a_pooled_model_needs_five_steps_a_state(tmp_path):
    with pytest.raises(EdNetError, match="Too little data for this representation"):
        PaperFitter("mdp4", min_support=2).build(random_steps(0), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_too_many_transitions_are_foreseen_from_a_sample_of_states(tmp_path, monkeypatch):
    def build(limit):
        monkeypatch.setattr("ednet_gym.suites.paper.tables.MAX_TRANSITIONS", limit)
        fitter = PaperFitter(features="ssl,av_fam,topic_fam", min_support=2)
        fitter.build(random_steps(0), tmp_path / "m", force=True)

    monkeypatch.setattr("ednet_gym.suites.paper.fit.pooled._ROWS_AT_ONCE", 64)
    build(10**9)
    transitions = load_mdp(tmp_path / "m").moves.nnz
    build(round(1.5 * transitions))
    with pytest.raises(EdNetError, match="million transitions"):
        build(transitions - 1)
    # Without the step that takes the memory.
    monkeypatch.delattr("ednet_gym.suites.paper.fit.pooled._with_likely_states")
    with pytest.raises(EdNetError, match="million transitions"):
        build(transitions // 2)


def test_each_dropped_part_is_named_with_its_reason():
    log = [(1, CORRECT)] + [(3, CORRECT)] * 99 + [(2, CORRECT)] * 100

    def dropped(**options):
        fitter = PaperFitter(features="prev_correct", **options)
        return fitter.fit(make_steps([log[n::3] for n in range(3)], [1, 2, 3, 4])).summary[
            "dropped_parts"
        ]

    assert list(dropped().items()) == [
        ("4", "99 answers, at most 99 at one level, and a level needs 100"),
        ("2", "1 answer, at most 1 at one level, and a level needs 100"),
        ("1", "no answers"),
    ]
    assert list(dropped(min_support=99)) == ["2", "1"]
    assert list(dropped(estimator="counts")) == ["1"]


def test_the_warning_of_dropped_parts_is_short_and_points_to_a_course():
    warning = dropped_parts_warning({f"skill {n}": "no answers" for n in range(230)}, 232)
    assert "only 2 of 232 parts" in warning and "course=True" in warning
    assert "skill 4 (no answers); and 225 more." in warning
    assert dropped_parts_warning({}, 232) is None


@pytest.mark.parametrize("family", ["base", "rich", "broad"])
def test_a_frozen_models_optimum_is_nearly_optimal_on_a_fresh_fit(sample_steps, tmp_path, family):
    # The frozen tables were fitted with a few rows that the reader now leaves out.
    summary = PaperFitter(family).build(sample_steps, tmp_path / "m")
    fresh, frozen = load_mdp(tmp_path / "m"), load_mdp(f"EdNet/{family.title()}-Original-v0")
    assert 0 < frozen.support.sum() - summary["steps"] < 100
    own = state_index(frozen.tables)[to_codes(fresh.states, fresh.bins)]
    best = np.eye(fresh.n_actions)[policy_iteration(frozen).policy]
    value = policy_value(fresh, np.where(own[:, None] >= 0, best[own], fresh.behavior))
    random = policy_value(fresh, fresh.available / fresh.available.sum(axis=1, keepdims=True))
    assert (value - random) / (policy_iteration(fresh).ecr - random) > 0.99
