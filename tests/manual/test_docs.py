"""Every example in the docs runs."""

import inspect
import re
import sys
import types
from pathlib import Path

import pytest

from erelong.testing import capture_jobs, local_stack

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
BLOCK = re.compile(r'(?ms)^```python(?: title="(.+?)")?\n(.*?)^```$')


def by_name(page):
    return page.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python\n" in page.read_text()], ids=by_name
)
def test_a_pages_examples_run_in_order(page, monkeypatch):
    module = types.ModuleType(f"docs_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text()
    with local_stack(cron=True, parameters={"MailSender": "hello@example.com"}) as module.stack:
        for block in BLOCK.finditer(text):
            if not block[1]:
                padding = "\n" * text.count("\n", 0, block.start(2))
                exec(compile(padding + block[2], page, "exec"), vars(module))
    fixtures = {"jobs": capture_jobs, "local_stack": local_stack}
    for name, test in vars(module).items():
        if name.startswith("test_"):
            [fixture] = inspect.signature(test).parameters
            with fixtures[fixture]() as value:
                test(value)


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_a_titled_example_is_an_excerpt_of_its_file(page):
    for title, code in BLOCK.findall(page.read_text()):
        if title:
            assert code in (TOP / title).read_text(), title


@pytest.mark.parametrize("page", [*PAGES, TOP / "CHANGELOG.md"], ids=by_name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (TOP / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
