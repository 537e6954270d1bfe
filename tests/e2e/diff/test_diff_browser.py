"""The page of `wallprof diff`, with real keys and clicks."""

import re

import pytest
from diff_captures import add_request, steadily
from flame_page import click, frame, press, text, width
from harness import MS, SECOND, wallprof
from selenium.webdriver.common.keys import Keys
from synthetic import Synthetic

pytestmark = pytest.mark.clockless


@pytest.fixture(scope="module")
def diff_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")

    def run(name, lock_ms, disk_ms, requests):
        made = Synthetic(folder / f"{name}.wallprof")
        steadily(made.lock, "front", lock_ms * MS, "main;check_stock", "stock_lock")
        steadily(made.fsync, "log", disk_ms * MS, "main;[timer]", "/var/log/shop.log")
        for turn in range(requests):
            add_request(made, 1, turn * 10 * SECOND // requests, lock_ms * MS // 100)
        return made.finish().path

    paths = run("before", 6000, 2000, 120), run("after", 1000, 1900, 340)
    wallprof("diff", *paths, "-o", folder / "diff.html")
    return folder / "diff.html"


def colour(page, element, name):
    value = page.run("return getComputedStyle(arguments[0])[arguments[1]]", element, name)
    return [float(part) for part in re.findall(r"[\d.]+", value)[:3]]


def contrast(one, other):
    """As WCAG defines it."""

    def luminance(rgb):
        linear = [c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in rgb]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(one), luminance(other)) / min(luminance(one), luminance(other))


def test_the_page_gives_both_request_counts(each_page, diff_page):
    each_page.open(diff_page)
    assert "120 → 340" in each_page.find("#requests").text


@pytest.mark.parametrize("dark", [False, True])
def test_a_search_is_plain_text_and_leaves_every_label_readable(each_page, diff_page, dark):
    page = each_page
    page.open(diff_page, dark=dark)
    press(page, "/")
    scrolled = page.run("return scrollY")
    press(page, "[timer]")
    assert text(page, "#matched") == "Matched 25.0%"
    assert page.run("return scrollY") == scrolled
    paper = colour(page, page.find(".paper"), "fill")
    for name in ("[timer]", "check_stock", "log"):
        box, label = (frame(page, name).find_element("css selector", t) for t in ("rect", "text"))
        opacity = float(box.value_of_css_property("fill-opacity"))
        seen = [opacity * a + (1 - opacity) * b for a, b in zip(colour(page, box, "fill"), paper)]
        assert contrast(seen, colour(page, label, "fill")) >= 4.5


def test_keys_do_all_that_clicks_do(each_page, diff_page):
    page = each_page
    page.open(diff_page)
    same_is_shown = "return document.querySelector('.rows .same').checkVisibility()"
    assert not page.run(same_is_shown)
    press(page, Keys.TAB, Keys.SPACE)
    assert page.run(same_is_shown)

    press(page, Keys.TAB, Keys.ARROW_DOWN, Keys.ARROW_RIGHT)
    assert text(page, "#details") == "log (before 2.0 s, after 1.9 s, same)"
    press(page, Keys.ENTER)
    assert (width(page, "log"), width(page, "front")) == (width(page, "all"), 0)
    press(page, Keys.ESCAPE)
    click(page, frame(page, "front"))
    assert (width(page, "front"), width(page, "log")) == (width(page, "all"), 0)
