"""The SVG flame graph under real keys and clicks, in Chromium and Firefox."""

import pytest
from flame_page import click, frame, press, text, width
from harness import SECOND, wallprof
from selenium.webdriver import Keys
from synthetic import Synthetic

pytestmark = pytest.mark.clockless

FOLDED = "main;sleep;[timer] 21\nmain;serve;read 50\nmain;serve;write 29\n"
FOCUSED = "return document.activeElement.dataset.name ?? document.activeElement.id"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flame")
    wallprof("flame", "-", "-o", folder / "plain.svg", input=FOLDED)
    deep = ";".join(f"f{n}" for n in range(200))
    wallprof("flame", "-", "-o", folder / "tall.svg", input=f"{deep} 1\n")
    for name, ns in (("before", SECOND), ("after", 4 * SECOND)):
        made = Synthetic(folder / f"{name}.wallprof")
        made.park(made.thread("worker"))
        made.lock(made.thread("worker"), ns, "update", "big_lock")
        made.run(made.thread("painter"), 100, "render")
        made.finish().report("-o", folder / f"{name}.svg")
    captures = (folder / "before.wallprof", folder / "after.wallprof")
    wallprof("diff", *captures, "-o", folder / "diff.html")
    return folder


def test_search_is_plain_text_unless_it_stands_between_slashes(each_page, files):
    each_page.open(files / "plain.svg")
    for pattern, expected in {
        "[timer]": "Matched 21.0%",
        "[time]": "Matched 0.0%",
        "read|write": "Matched 0.0%",
        "/read|write/": "Matched 79.0%",
        "/(/": "Not a valid regular expression",
    }.items():
        press(each_page, Keys.ESCAPE, "/", pattern)
        assert (pattern, text(each_page, "#matched")) == (pattern, expected)


def test_searching_a_tall_graph_does_not_scroll_it(each_page, files):
    each_page.open(files / "tall.svg", height=500)
    top = "return document.querySelector('#search').getBoundingClientRect().top"
    each_page.until(lambda: 0 <= each_page.run(top) < 40)
    before = each_page.run("return scrollY")
    press(each_page, "/", "f19")
    assert text(each_page, "#matched") == "Matched 100.0%"
    assert each_page.run("return scrollY") == before > 2000


def test_hover_and_search_give_one_share(each_page, files):
    each_page.open(files / "after.svg")
    press(each_page, "/", "update")
    each_page.actions().move_to_element(frame(each_page, "update")).perform()
    assert text(each_page, "#matched") == "Matched 80.0% without idle"
    for place in ("#details", "[data-name=update] title"):
        assert text(each_page, place).startswith("update (4.00 s, 80.0% without idle)")
    assert "lock 80.0%" in text(each_page, "#header")
    click(each_page, each_page.find("#idle"))
    each_page.actions().move_to_element(frame(each_page, "update")).perform()
    assert text(each_page, "#matched") == "Matched 26.7%"
    assert "26.67%" in text(each_page, "#details")
    assert "lock 26.7%" in text(each_page, "#header")


def test_a_crowd_of_idle_threads_does_not_squeeze_out_the_busy_one(tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    made.lock(made.thread("worker"), 4 * SECOND, "update", "big_lock")
    for number in range(13_000):
        made.park(made.thread(f"parked {number}x"))
    made.finish().report("-o", tmp_path / "x.svg")
    assert 'data-name="update"' in (tmp_path / "x.svg").read_text()


def test_focus_follows_the_arrows_and_space_zooms(each_page, files):
    each_page.open(files / "plain.svg", width=1020)
    press(each_page, Keys.UP, Keys.UP, Keys.UP, Keys.RIGHT, Keys.RIGHT)
    assert each_page.run(FOCUSED) == "[timer]"
    press(each_page, Keys.SPACE)
    assert width(each_page, "[timer]") == 1000
    press(each_page, Keys.BACKSPACE, Keys.BACKSPACE)
    assert (each_page.run(FOCUSED), width(each_page, "[timer]")) == ("main", 210)
    press(each_page, "/", "write", Keys.ENTER)
    assert each_page.run(FOCUSED) == "write"


def test_keys_reach_the_graph_in_the_page_of_a_diff(each_page, files):
    each_page.open(files / "diff.html", height=300)
    press(each_page, "/", "update", Keys.ENTER, Keys.SPACE)
    assert each_page.run(FOCUSED) == "update"
    assert width(each_page, "update") == width(each_page, "all")
    assert 0 < each_page.run("return document.activeElement.getBoundingClientRect().top") < 300
    press(each_page, Keys.ESCAPE)
    assert width(each_page, "update") < width(each_page, "all")


@pytest.mark.parametrize("name", ["after.svg", "diff.html"])
def test_graph_and_controls_fit_a_phone(each_page, files, name):
    each_page.open(files / name, width=360, height=740)
    press(each_page, "/", "update", Keys.ENTER, Keys.ENTER)
    script = """return [...document.querySelectorAll(arguments[0])]
        .map((each) => each.getBoundingClientRect()).filter((box) => box.width)
        .map((box) => box.left >= 0 && box.right <= innerWidth)"""
    assert set(each_page.run(script, "#search, #reset, #matched, .legend, .frame")) == {True}
