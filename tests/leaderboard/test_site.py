"""The pages, in a real browser."""

import csv
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import trim_mean

from ednet_gym.bench.standings import PUBLISHED, published_standings
from ednet_gym.leaderboard.site import Links
from tests.conftest import ROOT
from tests.leaderboard.conftest import edit_json, run

HOSTILE = '=1+1 </script><img src=x onerror=alert(1)> | [x](y) \x1b[31m\nnext, "a"\u2028'
REPOSITORY = "https://example.org/somebody/ednet-gym"
ROWS = """() => [...document.querySelectorAll(".standings tbody tr")].map((row) =>
  [...row.cells].map((cell) => cell.textContent))"""


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("needs chromium on PATH, or CHROMIUM set to a browser")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="module")
def _tab(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))
    return page, faults


@pytest.fixture
def page(_tab):
    """Fails the test on a script error, a dialog or any request that leaves the disk."""
    page, faults = _tab
    page.set_viewport_size({"width": 1280, "height": 800})
    yield page
    assert not faults


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Of the Course's board and the estimators', with `iql` not yet retrained."""
    root = tmp_path_factory.mktemp("site")
    for board in ("course", "estimators"):
        shutil.copytree(PUBLISHED / board, root / "leaderboards" / board)
    (root / "leaderboards/course/retrained/iql.json").unlink()
    run("leaderboard", "site", root / "leaderboards", "--out", root / "boards", "--manual", "..")
    return root / "boards"


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with Path(download.value.path()).open(encoding="utf-8", newline="") as file:
        return download.value.suggested_filename, list(csv.DictReader(file))


def test_a_phones_first_screen_shows_the_tabs_and_entries_of_every_kind(page, site):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto((site / "index.html").as_uri())
    assert page.locator("nav a").all_inner_texts() == ["Course", "Estimators"]
    assert page.locator("main > p").first.inner_text().count(". ") == 1
    for division in ("general", "domain-knowledge", "unchecked"):
        assert page.locator(f".chart [data-division={division}]").first.bounding_box()["y"] < 600
    score = page.locator("tbody .score span").first.bounding_box()
    assert score["x"] + score["width"] < 360
    assert len(re.findall("[a-z]{2,}", page.inner_text("body"), re.IGNORECASE)) < 450
    for name in ("index.html", "estimators.html", "course/cql.html", "estimators/wis.html"):
        page.goto((site / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_an_entry_has_one_line_with_its_budget_beside_its_score(page, site):
    page.goto((site / "course.html").as_uri())
    rows = {row[1]: row for row in page.evaluate(ROWS)}
    assert len(rows) == len(published_standings("course")["entries"])
    assert rows["model-based"][2] == "General" and "3 designs" in rows["model-based"][4]
    assert (rows["iql"][0], rows["iql"][2]) == ("–", "Not yet retrained")
    assert all(row.bounding_box()["height"] < 35 for row in page.locator(".standings tr").all()[1:])
    assert "dataset" not in page.inner_text("form")

    cells = page.evaluate("""() => [...document.querySelectorAll("tbody tr")].flatMap((row) =>
      [...row.cells].slice(6).map((cell) => [cell.className, Number(cell.dataset.value)]))""")
    line = published_standings("course")["line_to_beat"]["score"]["value"]
    assert all((mark == "low") == (score < line - 1e-3) for mark, score in cells)

    page.get_by_role("link", name="mastery-rule").click()
    assert "needs the labels" in page.inner_text("dl") and "fail" not in page.inner_text("dl")


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("course.html", "course.csv"),
        ("course.html?task=delayed&students=weak", "course-delayed-weak.csv"),
        ("course.html?division=general&sort=course-split-v0&order=ascending", "course-general.csv"),
        ("course.html?task=%22]&sort=nothing", "course.csv"),
        ("estimators.html?task=course&sort=regret", "estimators-course.csv"),
    ],
)
def test_the_csv_is_the_view(page, site, address, name):
    page.goto(f"{site.as_uri()}/{address}")
    shown, (file, rows) = page.evaluate(ROWS), downloaded(page)
    assert file == name and len(rows) > 10
    assert [[row["rank"] or "–", row["name"]] for row in rows] == [row[:2] for row in shown]
    for row, cells in zip(rows, shown, strict=True):
        assert float(cells[-1]) == pytest.approx(float([*row.values()][len(cells) - 1]), abs=0.051)
    if "?" not in address:
        with (site / name).open(encoding="utf-8", newline="") as static:
            assert list(csv.DictReader(static)) == rows


def test_a_filtered_row_has_only_the_filtered_figures(page, site):
    page.goto(f"{site.as_uri()}/course.html?task=delayed&students=weak")
    scores = {
        row["name"]: trim_mean(row["scores"]["weak"]["course-delayed-v0"], 0.25)
        for row in published_standings("course")["entries"]
    }
    for row in page.evaluate(ROWS):
        assert {row[3].split()[0], row[5].split()[0], row[6]} == {f"{scores[row[1]]:z.1f}"}
    general = [row for row in page.evaluate(ROWS) if row[2] == "General"]
    assert general[0][0] == "1" and general[0][1] != "model-based"
    assert "delayed, weak students" in page.inner_text("figcaption")
    ends = re.findall(r", ([\d.]+)\]</small>", (site / "course.html").read_text("utf-8"))
    assert len(ends) > 400 and max(map(float, ends)) <= 100


def test_every_column_sorts_by_keyboard_and_back_restores_the_view(page, site):
    page.goto((site / "course.html").as_uri())
    start = page.evaluate(ROWS)
    page.get_by_label("Division").focus()
    page.keyboard.press("ArrowDown")
    assert page.url.endswith("?division=general")
    page.keyboard.press("Tab")  # the table, which the arrow keys scroll
    orders = []
    for column in range(len(start[0])):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        orders.append(page.evaluate(ROWS))
        assert page.locator("thead th").nth(column).get_attribute("aria-sort")
        if column not in (1, 2, 4):
            values = [float(row[column].split()[0]) for row in orders[-1]]
            assert values == sorted(values, reverse=column > 0)
    assert [row[1] for row in orders[1]] == sorted(row[1] for row in orders[1])
    page.keyboard.press("Space")
    assert page.url.endswith("sort=course-delayed-v0&order=ascending")
    reversed_order = page.evaluate(ROWS)
    assert reversed_order[0][1] == "random"

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/course/random.html")
    for expected in (reversed_order, orders[-1], orders[-2]):
        page.go_back()
        assert page.evaluate(ROWS) == expected
    page.evaluate(f"history.go(-{len(orders)})")
    page.wait_for_url("**/course.html")
    assert page.evaluate(ROWS) == start and page.get_by_label("Division").input_value() == "all"


def test_the_estimators_page_advises_and_leads_to_its_own_commands(page, site):
    page.goto((site / "estimators.html").as_uri())
    rows, opening = page.evaluate(ROWS), page.locator("main > p").first.inner_text()
    assert f"use {rows[0][1]}" in opening and "weakest on course-confounded" in opening
    answers = {row[1]: int(row[3].rstrip("%")) for row in rows}
    assert answers["wis"] < 50 and answers["gfqe"] == 100
    link = page.get_by_role("link", name="Submit an estimator").get_attribute("href")
    assert link == "../leaderboard.html#submit-an-estimator"


def test_every_link_leads_to_a_page_or_to_a_heading_of_the_manual(site):
    for path in site.rglob("*.html"):
        for link in set(re.findall('<a [^>]*href="([^"]*)"', path.read_text("utf-8"))):
            address = urlsplit(link)
            target = Path(os.path.normpath(path.parent / url2pathname(address.path)))
            if target.parent != site.parent:
                assert target.is_file(), (path, link)
                continue
            manual = (ROOT / "docs" / f"{target.stem}.md").read_text("utf-8").lower()
            assert not address.fragment or f"# {address.fragment.replace('-', ' ')}\n" in manual


def test_without_a_manual_links_lead_to_the_repository_or_nowhere(cli, boards, tmp_path):
    assert Links([], None, None).of_board("paper") == {}
    assert Links([], None, REPOSITORY).to_manual("a", "#b") == f"{REPOSITORY}/blob/HEAD/docs/a.md#b"
    assert Links([], f"{REPOSITORY}/", None, "../").to_manual("a") == f"{REPOSITORY}/a.html"
    for flag in ("--manual", "--repository"):
        refused = cli("leaderboard", "site", boards, "--out", tmp_path, flag, "javascript:alert(1)")
        assert refused.refused("address")


def test_text_stays_text_and_only_the_sites_own_files_are_replaced(cli, page, boards, tmp_path):
    out, entries = tmp_path / "site", boards / "paper" / "entries"
    said = dict.fromkeys(("author", "description", "tuning_budget"), HOSTILE)
    edit_json(entries / "first" / "entry.json", lambda entry: entry.update(said))
    assert cli("leaderboard", "site", boards, "--out", out).status == 0
    page.goto((out / "index.html").as_uri())
    (row,) = downloaded(page)[1]
    assert row["author"].startswith("'=1+1 </script>") and not page.locator("img").count()
    page.get_by_role("link", name="first").click()
    assert "<img src=x" in page.inner_text("dl") and not page.locator("img").count()

    shutil.rmtree(entries / "first")
    (out / "paper" / "notes.html").write_text("Mine")
    assert cli("leaderboard", "site", boards, "--out", out).status == 0
    assert [path.name for path in (out / "paper").iterdir()] == ["notes.html"]
    (out / "index.html").write_text("Mine")
    assert cli("leaderboard", "site", boards, "--out", out).refused("index.html", "not replaced")
