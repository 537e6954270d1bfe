"""Zoom, search and keys of the SVG flame graph and of the diff's page."""

import pytest
from flame_page import click, frame, press, text, width
from harness import SECOND, wallprof
from selenium.webdriver.common.keys import Keys
from synthetic import HOSTILE, Synthetic, hostile_capture

pytestmark = pytest.mark.clockless

FOLDED = """\
app;main;parse;parse;read 20
app;main;parse;[idle] 10
app;main;serve;read 30
app;main;serve;a_function_with_a_long_name 0.5
app;main;serve;write 39.5
"""


@pytest.fixture
def graph(page, tmp_path):
    def show(folded=FOLDED, **window):
        wallprof("flame", "-", "-o", tmp_path / "x.svg", input=folded)
        page.open(tmp_path / "x.svg", **window)
        return page

    return show


def test_a_click_zooms_and_the_button_resets(graph):
    page = graph(width=1020)
    small = "a_function_with_a_long_name"
    assert (width(page, "all"), width(page, "serve"), width(page, small)) == (1000, 700, 5)
    assert text(page, f'[data-name="{small}"] text') == ""
    click(page, frame(page, "serve"))
    assert (width(page, "main"), width(page, "serve"), width(page, "parse")) == (1000, 1000, 0)
    assert text(page, "#details") == "serve (70 samples, 70.00%)"
    click(page, frame(page, small))
    assert text(page, f'[data-name="{small}"] text') == small
    click(page, page.find("#reset"))
    assert (width(page, "serve"), width(page, "parse")) == (700, 300)


@pytest.mark.parametrize(
    "pattern, frames, share",
    [
        ("parse", 2, "30.0%"),  # recursion counts once
        ("/^(read|write)$/", 3, "89.5%"),
        ("[idle]", 1, "10.0%"),  # a name as it stands is not taken for a class of characters
        ("Read", 2, "50.0%"),
        ('"rea"', 0, "0.0%"),
        ("re.d", 0, "0.0%"),
        ("(", 0, "0.0%"),
    ],
)
def test_search_marks_frames_and_gives_their_share(graph, pattern, frames, share):
    page = graph()
    press(page, "/", pattern)
    assert (len(page.find_all(".match")), text(page, "#matched")) == (frames, f"Matched {share}")


def test_search_follows_the_zoom_and_escape_clears_both(graph):
    page = graph(width=1020)
    press(page, "/", "read")
    click(page, frame(page, "serve"))
    assert text(page, "#matched") == "Matched 50.0% (42.9% of the zoom)"
    press(page, Keys.ESCAPE)
    assert (text(page, "#matched"), page.find_all(".match"), width(page, "serve")) == ("", [], 700)


def test_the_share_is_a_lower_bound_where_thin_frames_were_left_out(graph):
    page = graph("".join(f"main;f{n} 1\n" for n in range(30_000)) + "main;f 30000\n")
    press(page, "/", "f")
    assert text(page, "#matched") == "Matched at least 50.0%"


def test_arrows_and_enter_move_and_zoom(graph):
    page = graph(width=1020)
    press(page, Keys.UP, Keys.UP, Keys.UP, Keys.LEFT)
    assert text(page, "#details").startswith("parse (30 ")
    press(page, Keys.ENTER)
    assert (width(page, "parse"), width(page, "serve")) == (1000, 0)


def test_a_tall_graph_opens_at_its_root_with_the_controls_in_sight(graph):
    page = graph(";".join(f"f{n}" for n in range(200)) + " 1\n", height=500)
    top = "return arguments[0].getBoundingClientRect().top"
    page.until(lambda: 0 <= page.run(top, page.find("#search")) < 40)
    assert 400 < page.run(top, frame(page, "all")) < 500


def test_idle_time_starts_hidden_and_a_button_shows_it(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    for comm in ("a", "b"):
        made.park(made.thread(comm))
    made.lock(made.thread("b"), 4 * SECOND, "update", "big_lock")
    made.run(made.thread("c"), 100, "render")
    made.finish().report("-o", tmp_path / "x.svg")
    page.open(tmp_path / "x.svg", width=1020)

    def boxes():
        left = "return arguments[0].children[1].getBBox().x - 10"
        names = ("update", "render")
        return [(page.run(left, frame(page, name)), width(page, name)) for name in names]

    assert (boxes(), width(page, "a")) == ([(0, 800), (800, 200)], 0)
    assert text(page, "#idle") == "Show idle (80.0%)"
    press(page, "/", "update")
    assert text(page, "#matched") == "Matched 80.0% without idle"
    click(page, page.find("#idle"))
    assert (boxes(), text(page, "#matched")) == ([(800, 160), (960, 40)], "Matched 16.0%")


def test_hostile_names_stay_text_in_the_graph_and_in_the_diff_page(page, tmp_path):
    before = hostile_capture(tmp_path / "<img src=x>.wallprof")
    after = hostile_capture(tmp_path / "b.wallprof", wait_ns=SECOND)
    before.report("-o", tmp_path / "x.svg")
    wallprof("diff", before.path, after.path, "--no-scale", "-o", tmp_path / "x.html")
    for name in ("x.svg", "x.html"):
        page.open(tmp_path / name)
        names = page.run("return [...document.querySelectorAll('.frame')].map(f => f.dataset.name)")
        assert set(names) >= set(HOSTILE.values())
        assert len(page.find_all("script")) == 1
        click(page, page.find("#search"))
        press(page, "</script>")
        assert text(page, "#matched") == "Matched 11.1%"
    assert "<img src=x>" in text(page, "dd")
    assert len(page.find_all(".rows .grew")) == len(HOSTILE)
    click(page, frame(page, "a;b"))
    assert width(page, "a;b") == width(page, "all")

    page.open(tmp_path / "x.html", width=390)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
