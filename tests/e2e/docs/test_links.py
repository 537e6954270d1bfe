"""The manual's links lead somewhere, and so do the code's mentions of its pages."""

import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.clockless

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as a file and an anchor that may be empty."""
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert not {path for path in ROOT.glob("docs/**/*") if path.is_file()} - linked


def test_pages_that_the_code_mentions_exist():
    missing = [
        f"{path.relative_to(ROOT)}: {page}"
        for folder in ("src", "presets", "deploy", "packaging", "scripts", "mk")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
        for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))
        if not (ROOT / page).exists()
    ]
    assert not missing, "\n".join(missing)
