name: Verify entries

on:
  pull_request:
    paths: ["leaderboards/**"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      # The verifier comes from the base branch, so that a pull request cannot change its judge.
      # The pull request is read as data, and none of its code runs.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: trusted
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: proposed
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ./trusted
      - name: Only maintainers record who passed retraining
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: diff -rq trusted/leaderboards/retrained proposed/leaderboards/retrained
      - run: ednet-gym leaderboard verify proposed/leaderboards --estimators
