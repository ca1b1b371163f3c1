# Every target does its own set-up, in virtual environments beside this file.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile
SUITE ?= review
agents = $$($(BIN)/python -c "from ednet_gym.core.registry import find_suite; print(*find_suite('$(1)').agents)")

.PHONY: bench test slow-test lint docs wheel-test verify sweep tune speed speed-training cross-check

bench: .venv/.core
	$(BIN)/ednet-gym bench --suite review --seeds 3
	$(BIN)/ednet-gym bench --suite course --seeds 3
	$(BIN)/ednet-gym bench --suite paper --seeds 3

# The tests start hundreds of processes that write no bytecode, so it is compiled once here.
test: lint
	$(BIN)/python -m compileall -q ednet_gym
	$(PYTEST) -m "not slow"

slow-test: .venv/.dev
	$(PYTEST) -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# NEWEST_PYTHON may name another interpreter for the run with the newest dependencies.
wheel-test: .venv/.dev
	$(BIN)/python scripts/check_wheel.py --lowest
	$(BIN)/python scripts/check_wheel.py $(NEWEST_PYTHON)

verify: .venv/.core
	$(BIN)/ednet-gym leaderboard verify --estimators

docs: .venv/.docs
	$(BIN)/sphinx-build -q -W --keep-going -d build/doctrees docs site
	$(BIN)/ednet-gym leaderboard site --out site/boards --manual ..

# SUITE is review, course or paper.
sweep: .venv/.dev
	$(BIN)/ednet-gym bench $(call agents,$(SUITE)) --suite $(SUITE) --jobs 2 --out build/$(SUITE) --resume

tune: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python scripts/tune.py --suite $(SUITE)

speed: .venv-peers/.ready
	.venv-peers/bin/python -m perf.speed $(PARTS)

# Apart from the rest, since d3rlpy pins an older Gymnasium.
speed-training: .venv/.dev
	$(BIN)/python -m perf.training

cross-check: .venv-scope-rl/.ready
	.venv-scope-rl/bin/python -m perf.scope_rl_check

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.docs: .venv/.core
	$(BIN)/pip install -q -e '.[docs]'
	touch $@

.venv/.dev: .venv/.core constraints.txt
	$(BIN)/pip install -q -c constraints.txt -e '.[dev,docs,d3rlpy,minari,dask,fsrs]'
	touch $@

.venv-peers/.ready: pyproject.toml perf/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -e . -r perf/requirements.txt
	touch $@

.venv-scope-rl/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-scope-rl
	.venv-scope-rl/bin/pip install -q -c constraints.txt -e . scope-rl==0.2.1
	touch $@
