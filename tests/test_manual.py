"""The manual as Sphinx renders it: the reference reads right, and a keyboard can use the pages."""

import ast
import re
import shutil
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tests.conftest import ROOT

INDEX = """# A small manual

[The estimators' board](../leaderboards/review-estimators/README.md)

## An example

```python
print(1)
```

```{toctree}
reference
faulty
```
"""
FAULTY_PAGE = """Faulty docstrings
=================

.. autoclass:: faulty.Thing
.. autofunction:: faulty.function
"""
FAULTY_MODULE = '''
class Thing:
    """Two names share a line.

    Attributes:
        actions, rewards: Two arrays.
    """

class Constant:
    def __repr__(self):
        return "DEFAULT_SUITE"

def function(suite=Constant(), seeds=range(5)):
    """Its result has a colon.

    Returns:
        Two things: one and another.
    """
'''


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The real reference, with the real settings, beside a front page and a page of faults."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    shutil.copy(ROOT / "docs/reference.md", source)
    (source / "index.md").write_text(INDEX)
    (source / "faulty.rst").write_text(FAULTY_PAGE)
    (source / "faulty.py").write_text(FAULTY_MODULE)
    for extra in ("d3rlpy", "torch"):  # the manual must build without them
        (source / f"{extra}.py").write_text("raise ImportError")
    # A separate process keeps Sphinx's stand-ins for torch and d3rlpy away from the other tests.
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", ROOT / "docs", source, site]
    subprocess.run(command, check=True, cwd=source)
    return site


def rendered(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser").article


def faults(article):
    """List each split result, each field with a name in its type's place, and each odd default."""
    found = []
    for heading in article.select("dl.field-list > dt"):
        body = heading.find_next_sibling("dd")
        if heading.text.startswith("Return type"):
            found.append(body.text.strip())
        elif heading.text.startswith(("Variables", "Parameters")):
            entries = (entry.text.partition(" – ")[0] for entry in body.select("li") or [body])
            found += [entry.strip() for entry in entries if "(" in entry]
    for default in article.select(".default_value"):
        try:
            ast.literal_eval(default.text.removeprefix("range"))
        except (ValueError, SyntaxError):
            found.append(default.text)
    return found


def test_the_reference_shows_results_attributes_and_defaults_as_written(manual):
    reference = rendered(manual / "reference.html")
    assert faults(reference) == []
    assert re.search(r"suite='\w+'", reference.find(id="ednet_gym.benchmark").text)


def test_each_kind_of_fault_would_be_found(manual):
    found = faults(rendered(manual / "faulty.html"))
    assert found == ["rewards (actions,)", "Two things", "DEFAULT_SUITE"]


def test_public_names_are_links(manual):
    reference = rendered(manual / "reference.html")

    def links(name):
        entry = reference.find(id=f"ednet_gym.{name}").find_next_sibling("dd")
        return {link["href"].removeprefix("#ednet_gym.") for link in entry.select("a.reference")}

    assert {"load_dataset", "Dataset.batch", "tabular.TabularDataset"} <= links("Dataset")
    assert "load_mdp" in links("tabular.best_constant")
    assert "Dataset.save" in links("load_dataset")
    assert [code.text for code in reference.select("code.xref") if code.parent.name != "a"] == []


def test_a_link_to_a_board_leads_to_its_page(manual):
    assert rendered(manual / "index.html").find(href="boards/review-estimators.html")


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


def open_at(page, manual, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((manual / "index.html").as_uri())


def tab_to(page, target):
    """Press Tab until the target has the focus. The focus may never be beside the screen."""
    for _ in range(20):
        page.keyboard.press("Tab")
        left, right, width = page.evaluate(
            """() => {
              const box = document.activeElement.getBoundingClientRect();
              return [box.left, box.right, innerWidth];
            }"""
        )
        assert right > 0 and left < width
        if target.evaluate("(element) => element === document.activeElement"):
            return
    pytest.fail("Tab never reached it.")


def test_the_copy_button_shows_when_it_has_the_focus(page, manual):
    open_at(page, manual, 1280)
    button = page.locator("button.copybtn")
    tab_to(page, button)
    expect(button).to_have_css("opacity", "1")
    expect(button).to_have_css("outline-style", "solid")


@pytest.mark.parametrize(
    ("width", "name", "drawer", "key"),
    [
        (900, "Pages of the manual", ".sidebar-drawer", "Enter"),
        (900, "Contents of this page", ".toc-drawer", "Space"),
        (1280, "Contents of this page", ".toc-drawer", "Enter"),
    ],
)
def test_a_keyboard_opens_and_closes_a_menu(page, manual, width, name, drawer, key):
    open_at(page, manual, width)
    button, link = page.get_by_role("button", name=name), page.locator(f"{drawer} a:visible").first
    tab_to(page, button)
    page.keyboard.press(key)
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    expect(button).to_have_attribute("aria-expanded", "true")
    page.keyboard.press("Escape")
    expect(page.locator(drawer)).to_be_hidden()
    expect(button).to_be_focused()


def test_following_a_link_closes_the_menu(page, manual):
    open_at(page, manual, 1280)
    page.get_by_role("button", name="Contents of this page").press("Enter")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("#an-example$"))
    expect(page.locator(".toc-drawer")).to_be_hidden()


def test_a_wide_screen_shows_both_menus(page, manual):
    open_at(page, manual, 1400)
    for drawer in (".sidebar-drawer", ".toc-drawer"):
        expect(page.locator(f"{drawer} a:visible").first).to_be_in_viewport()
