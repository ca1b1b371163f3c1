name: Release

# Pushing a tag such as v0.3.0 publishes that version. docs/contributing.md says what to set up first.
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install build && python -m build
      - name: Check that the tag names the version that was built
        run: test -f "dist/ednet_gym-${GITHUB_REF_NAME#v}.tar.gz"
      - run: python scripts/check_wheel.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  # This job runs none of the project's code, since it holds the right to publish.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
