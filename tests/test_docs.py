import re
import shlex

import pytest

from docs import settings_page
from hotlap.cli.main import app
from tests.systems import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]


def test_the_settings_page_is_what_the_code_gives():
    assert settings_page.PAGE.read_text(encoding="utf-8") == settings_page.render(), "make docs"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for line in re.findall(r"^(?:\.venv/bin/)?hotlap (.*)", text, re.MULTILINE):
        app.parse_args(shlex.split(line, comments=True), exit_on_error=False)


def test_each_test_that_the_cartridges_page_names_exists():
    page = CHECKOUT / "docs/cartridge.md"
    named = re.findall(r"\[`(test_\w+)`\]\((.*?)\)", page.read_text(encoding="utf-8"))
    assert len(named) > 40
    assert all(f"def {name}(" in (page.parent / file).read_text() for name, file in named)
