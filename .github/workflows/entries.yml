name: Verify entries

# GitHub takes this workflow from the default branch, so a pull request cannot rewrite its own check.
# That is safe only while no step installs or runs anything of the pull request's.
# A public repository needs an Actions policy that allows this event: see docs/leaderboard.md.
on:
  pull_request_target:
    paths: ["leaderboards/**"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      NUMBER: ${{ github.event.pull_request.number }}
      PROPOSED: ${{ github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v6
        with:
          path: trusted
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ./trusted
      - name: Merge the pull request in another folder, as data, with its links as plain files
        run: |
          git -C trusted fetch --quiet origin "refs/pull/$NUMBER/head"
          git -C trusted config core.symlinks false
          git -C trusted worktree add --quiet --detach ../proposed
          git -C proposed -c user.name=check -c user.email=check@example.org \
            merge --quiet --no-ff --no-commit "$PROPOSED"
      - name: Only maintainers record who passed retraining, and choose the candidates
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: >-
          git -C proposed diff --cached --stat --exit-code HEAD --
          ':(glob)leaderboards/*/retrained/**' ':(glob)leaderboards/*/candidates/**'
      - run: ednet-gym leaderboard verify proposed/leaderboards --estimators
