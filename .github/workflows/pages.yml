name: Publish the site

# The repository's Pages source must be set to GitHub Actions: see docs/leaderboard.md.
on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  # Reads entries as data, and runs no submitted code.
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
      - run: make verify
      - run: make docs
        env:
          EDNET_GYM_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  # The only job that may write, and it checks nothing out.
  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
