"""The pages, in a real browser."""

import csv
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest

from ednet_gym.bench.standings import PUBLISHED, published_standings
from ednet_gym.leaderboard.site import Links
from tests.conftest import ROOT
from tests.leaderboard.conftest import FIXTURES, edit_json, run

HOSTILE = '=1+1 </script><img src=x onerror=alert(1)> | [x](y) \x1b[31m\nnext, "a"\u2028'
REPOSITORY = "https://example.org/somebody/ednet-gym"
ROWS = """() => [...document.querySelectorAll("tr[data-csv]")].map((row) =>
  [...row.cells].map((cell) => cell.textContent))"""
GROUPS = """() => Object.fromEntries([...document.querySelectorAll("tbody[data-group]")].map((
  group) => [group.dataset.group, [...group.querySelectorAll("tr[data-csv]")].map((row) =>
    [row.cells[0].textContent, row.cells[1].textContent])]))"""
CUT_OFF = """() => [...document.querySelectorAll("main *")].filter((element) =>
  element.scrollWidth > element.clientWidth + 1 && !element.matches(".unseen") &&
  getComputedStyle(element).overflowX === "hidden").map((element) => element.textContent)"""
IS_ON_TOP = """(element) => {
  const box = element.getBoundingClientRect(), y = box.top + box.height / 2;
  const ends = [box.left + 1, box.right - 1];
  return ends.every((x) => element.contains(document.elementFromPoint(x, y)));
}"""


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
    """The Course's board and the estimators', with entries in states that no published one has.

    `iql` is not yet retrained, `cql` is not reproduced, and `bcq` has learning curves. Review's
    board has one released entry, `turn`, which lacks two tasks.
    """
    root = tmp_path_factory.mktemp("site")
    for board in ("course", "estimators"):
        shutil.copytree(PUBLISHED / board, root / "leaderboards" / board)
    shutil.copytree(FIXTURES / "v3/boards/review", root / "leaderboards/review")
    course = root / "leaderboards/course"
    for folder in (course / "retrained", course / "retrained/blind"):
        (folder / "iql.json").unlink()
        edit_json(folder / "cql.json", lambda r: r.update(scores={t: [8.5] for t in r["scores"]}))

    def add_curves(entry):
        for each in entry["runs"][:10]:
            each["curve"] = [[0, -50], [250, 0], [1000, 100]]

    edit_json(course / "entries/bcq/entry.json", add_curves)
    run("leaderboard", "site", root / "leaderboards", "--out", root / "boards", "--manual", "..")
    return root / "boards"


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with Path(download.value.path()).open(encoding="utf-8", newline="") as file:
        return download.value.suggested_filename, list(csv.DictReader(file))


def test_the_boards_open_on_review_and_a_board_names_its_leader_and_line(page, site):
    page.goto((site / "index.html").as_uri())
    assert page.inner_text("h1") == "Leaderboard: Review"
    assert page.locator("nav a").all_inner_texts()[:2] == ["Review", "Course"]
    assert "The informed tutor. This tutor is told" in page.inner_text(".terms")
    tasks = [row.split("\t") for row in page.locator(".labelled tbody tr").all_inner_texts()]
    assert [row[0] for row in tasks if row[-1] == "yes"] == ["trial", "exam"] and len(tasks) == 8

    page.get_by_role("link", name="Course", exact=True).click()
    page.wait_for_url("**/course.html")
    standings = published_standings("course")
    leader, line = standings["entries"][0], standings["line_to_beat"]["score"]["value"]
    opening = page.inner_text("#opening")
    assert f"{leader['name']}, scores {leader['score']['value']:.1f}" in opening
    assert f"line to beat is {line:.1f}" in opening and "type scores 100" in opening
    page.locator("[name=students]").select_option("weak")
    opening = page.inner_text("#opening")
    assert "can score less here" in opening and "type scores 100" not in opening


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_is_cut_off(page, site, width):
    page.set_viewport_size({"width": width, "height": 640})
    for name in ("index", "course", "estimators", "course/bcq", "estimators/wis"):
        page.goto((site / f"{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert page.evaluate(CUT_OFF) == [] and "…" not in page.inner_text("main"), name


def test_a_phone_shows_the_leader_at_once_and_keeps_the_names_of_rows(page, site):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto((site / "course.html").as_uri())
    assert page.locator(".chart .dot").first.bounding_box()["y"] < 600
    score = page.locator("tbody .score span").first.bounding_box()
    assert score["x"] + score["width"] < 360

    page.goto((site / "estimators/gfqe.html").as_uri())
    page.locator(".scroll").evaluate(
        "(table) => { table.scrollIntoView(); table.scrollLeft = 999 }"
    )
    assert page.locator(".scroll").evaluate("(table) => table.scrollLeft") > 0
    assert page.get_by_role("rowheader", name="course-tutors").evaluate(IS_ON_TOP)


def test_each_division_is_a_group_with_its_own_ranks(page, site):
    page.goto((site / "course.html").as_uri())
    groups = page.evaluate(GROUPS)
    assert list(groups) == ["general", "domain-knowledge", "unchecked", "reference", "rejected"]
    assert [int(rank) for rank, _ in groups["general"]] == list(range(1, 14))
    assert groups["domain-knowledge"] == [["1", "mastery-rule"]]
    assert (groups["unchecked"], groups["rejected"]) == ([["–", "iql"]], [["–", "cql"]])
    budgets = {
        row["name"]: row["tuning_budget"] for row in published_standings("course")["entries"]
    }
    assert {row[1]: row[-1] for row in page.evaluate(ROWS)} == budgets

    cells = page.evaluate("""() => [...document.querySelectorAll("tr[data-csv]")].flatMap((row) =>
      [...row.cells].slice(4, -1).map((cell) => [cell.className, Number(cell.dataset.value)]))""")
    line = published_standings("course")["line_to_beat"]["score"]["value"]
    assert all((mark == "low") == (score < line - 1e-3) for mark, score in cells)


def facts(page):
    page.wait_for_selector("dl")
    names, texts = (page.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, texts, strict=True))


def test_an_entrys_page_says_what_retraining_found(page, site):
    page.goto((site / "course/mastery-rule.html").as_uri())
    assert "needs the labels" in facts(page)["Retrained blind"] and facts(page)["Rank"] == "1 of 1"

    page.goto((site / "course/myopic.html").as_uri())
    assert "prior_steps=3000" in facts(page)["Settings"]

    page.goto((site / "course/iql.html").as_uri())
    assert facts(page)["Retrained blind"] == "Not yet." and "Rank" not in facts(page)

    page.goto((site / "course/cql.html").as_uri())
    shown = facts(page)
    score = shown["Score [95% interval]"].split()[0]
    expected = f"It lost its score. It scored {score} as submitted and 8.5 when retrained."
    assert shown["Retrained with labels"].startswith(expected)
    assert shown["Listed under"].startswith("Not reproduced") and "Rank" not in shown


def test_an_entry_that_lacks_a_task_has_no_rank_and_no_score_there(page, site):
    page.goto((site / "review.html").as_uri())
    assert page.evaluate(GROUPS) == {"incomplete": [["–", "turn"]]}
    (row,) = downloaded(page)[1]
    assert row["review-trial-v0"] == "" and float(row["review-exam-v0"]) > 40
    page.locator("[name=task]").select_option("trial")
    assert page.evaluate(ROWS) == []
    page.locator("[name=task]").select_option("exam")
    assert page.evaluate(GROUPS) == {"incomplete": [["–", "turn"]]}
    page.get_by_role("link", name="turn").click()
    assert facts(page)["Tasks that it lacks"] == "review-final-v0, review-trial-v0"
    assert "--retrain" not in page.inner_text("main")


def test_an_entrys_page_has_its_settings_and_curves_and_leads_back_to_the_same_view(page, site):
    address = f"{site.as_uri()}/course.html?task=delayed&students=weak&sort=name&order=ascending"
    page.goto(address)
    page.get_by_role("link", name="bcq").click()
    assert "action_flexibility=" in facts(page)["Settings"]  # a default of its train
    assert "submitter's word" in page.inner_text("main")
    assert page.locator(".curves figcaption").all_inner_texts() == ["students", "random"]
    lines = page.locator(".curves polyline")
    # The panel is 200 wide and 100 high, and its scores run from 100 at the top down to -50.
    points = [list(map(float, p.split(","))) for p in lines.first.get_attribute("points").split()]
    assert lines.count() == 10 and points == [[0, 100], [50, 66.7], [200, 0]]
    page.locator("#back").click()
    page.wait_for_url(address)
    assert page.locator("[name=students]").input_value() == "weak"


@pytest.mark.parametrize("width", [360, 900])
def test_a_focused_heading_is_never_behind_the_fixed_column(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((site / "course.html").as_uri())
    headings = page.locator(".standings thead button")
    page.locator("tbody a").first.focus()
    page.locator(".scroll").first.evaluate("(table) => { table.scrollLeft = 9999 }")
    for heading in reversed(headings.all()):
        page.keyboard.press("Shift+Tab")
        assert heading.evaluate("(button) => button === document.activeElement")
        assert heading.evaluate(IS_ON_TOP), heading.inner_text()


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
        last_task = len(cells) - (2 if "tuning_budget" in row else 1)
        stored = float([*row.values()][last_task])
        assert float(cells[last_task]) == pytest.approx(stored, abs=0.051)
    if "?" not in address:
        with (site / name).open(encoding="utf-8", newline="") as static:
            assert list(csv.DictReader(static)) == rows


def test_a_filtered_row_has_only_the_filtered_figures(page, site):
    page.goto(f"{site.as_uri()}/course.html?task=delayed&students=weak")
    scores = {
        row["name"]: np.array(row["scores"]["weak"]["course-delayed-v0"])
        for row in published_standings("course")["entries"]
    }
    for row in page.evaluate(ROWS):
        runs = scores[row[1]]
        assert row[2].split()[0] == f"{runs.clip(0).mean():z.1f}"
        assert row[3].split()[0] == row[4] == f"{runs.mean():z.1f}"
    rank, leader = page.evaluate(GROUPS)["general"][0]
    assert rank == "1" and leader != "model-based" and leader in page.inner_text("#opening")
    assert "delayed, with weak students" in page.inner_text("figcaption")
    ends = re.findall(r", ([\d.]+)\]</small>", (site / "course.html").read_text("utf-8"))
    assert len(ends) > 300 and max(map(float, ends)) <= 100
    # Every seed of `random` scores 0, which says nothing about the spread.
    assert [row[2] for row in page.evaluate(ROWS) if row[1] == "random"] == ["0.0"]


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
        if column not in (1, len(start[0]) - 1):
            values = [float(row[column].split()[0]) for row in orders[-1]]
            assert values == sorted(values, reverse=column > 0)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    orders.append(page.evaluate(ROWS))
    assert [row[1] for row in orders[1]] == sorted(row[1] for row in orders[1])
    page.keyboard.press("Space")
    assert page.url.endswith("sort=course-delayed-v0&order=ascending")
    reversed_order = page.evaluate(ROWS)
    assert reversed_order[0][1] == "random"

    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/course/random.html?*")
    for expected in (reversed_order, orders[-1], orders[-2]):
        page.go_back()
        assert page.evaluate(ROWS) == expected
    page.evaluate(f"history.go(-{len(orders)})")
    page.wait_for_url("**/course.html")
    assert page.evaluate(ROWS) == start and page.get_by_label("Division").input_value() == "all"


def test_the_estimators_page_advises_and_leads_to_its_own_commands(page, site):
    page.goto((site / "estimators.html").as_uri())
    rows, opening = page.evaluate(ROWS), page.inner_text("#opening")
    assert f"use {rows[0][1]}" in opening and "weakest on course-confounded" in opening
    answers = {row[1]: int(row[3].rstrip("%")) for row in rows}
    assert answers["wis"] < 50 and answers["gfqe"] == 100
    assert re.search(r"is \d+\.\d on course-students, .* \d+\.\d on course-confounded", opening)
    assert all(set(column) - {"–", "0%"} for column in zip(*rows, strict=True))
    link = page.get_by_role("link", name="Submit an estimator").get_attribute("href")
    assert link == "../leaderboard.html#submit-an-estimator"


def test_every_link_leads_to_a_page_or_to_a_heading_of_the_manual(site):
    for path in site.rglob("*.html"):
        for link in set(re.findall('<a [^>]*href="([^"]*)"', path.read_text("utf-8"))):
            address = urlsplit(link)
            if not address.path:
                assert f'id="{address.fragment}"' in path.read_text("utf-8")
                continue
            target = Path(os.path.normpath(path.parent / url2pathname(address.path)))
            if target.parent != site.parent:
                assert target.is_file(), (path, link)
                continue
            manual = (ROOT / "docs" / f"{target.stem}.md").read_text("utf-8").lower()
            assert not address.fragment or f"# {address.fragment.replace('-', ' ')}\n" in manual


def test_without_a_manual_links_lead_to_the_repository_or_nowhere(cli, boards, tmp_path):
    assert Links({}, None, None).of_board("paper") == {}
    assert Links({}, None, REPOSITORY).to_manual("a", "#b") == f"{REPOSITORY}/blob/HEAD/docs/a.md#b"
    assert Links({}, f"{REPOSITORY}/", None, "../").to_manual("a") == f"{REPOSITORY}/a.html"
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
