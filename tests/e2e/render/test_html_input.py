"""The HTML report under real keys, clicks and touches, in Chromium and Firefox."""

import pytest
from harness import MS, SECOND
from report_page import AXIS_HEIGHT, FLAME_ROW, ReportPage
from selenium.webdriver import Keys
from synthetic import WAKE_THREAD, WAKE_TIMER, Synthetic

pytestmark = pytest.mark.clockless

PHONE = {"width": 360, "height": 740}
OWN_FRAME = ".finding[open] .body > .trail .own"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """
    For 5 s `front` waits for a lock, which `reprice` holds while `pricer`, outside the target,
    sleeps. Then `front` runs for 1 s and waits 10 ms deep in a stack, and `reprice` naps for 2.5 s.
    """
    made = Synthetic(tmp_path_factory.mktemp("html") / "shop.wallprof")
    front, reprice = made.thread("front"), made.thread("reprice")
    pricer = made.thread("pricer", pid=200)
    made.db.execute("UPDATE threads SET role = 1 WHERE id = ?", (pricer,))
    asleep = {"kernel": "do_nanosleep", "call": "clock_nanosleep", "wake_source": WAKE_TIMER}
    for _ in range(10):
        woken = {"wake_source": WAKE_THREAD, "waker_user_stack": made.stack("main;wake_up")}
        made.lock(front, 500 * MS, "serve;check_stock", "stock_lock", waker=reprice, **woken)
        made.reply(reprice, 500 * MS, "update;fetch_price", "127.0.0.1:7000", waker=pricer, **woken)
        made.wait(pricer, 500 * MS, "main;tape_seek;libc.so.6`usleep", **asleep)
    made.run(front, 100, "serve;sign_receipt")
    made.fsync(front, 10 * MS, "serve;" + "descend;" * 40 + "save", "/var/log")
    made.wait(reprice, 2500 * MS, "update;nap;libc.so.6`usleep", **asleep)
    return made.finish()


@pytest.fixture
def report(each_page, shop):
    return ReportPage(each_page, shop)


def shown_frame(report):
    """The graph and the name of the frame that is pointed out, which must be in sight."""
    script = """const cursor = document.querySelector(".cursor:not([hidden])");
        const {top, bottom, width} = cursor.getBoundingClientRect();
        const clear = top >= document.getElementById("top").offsetHeight && bottom <= innerHeight;
        return clear && width > 50 && cursor.closest("section").id"""
    return report.browser.run(script), report.text("#tooltip .name")


def search(report, pattern, graph, expected):
    report.keys("/" if not report.has_focus("#search") else Keys.ESCAPE, pattern)
    report.browser.until(lambda: report.text(f"#{graph} mark") == expected)


def test_a_pattern_is_plain_text_unless_it_stands_between_slashes(report):
    search(report, "[timer]", "wakeup", "20% matched, 2.5 s")
    search(report, "nap|serve", "wall", "No match")
    search(report, "/nap|serve/", "wall", "63% matched, 8.51 s")
    search(report, "/(/", "wall", "")
    report.browser.until(lambda: "not a valid regular expression" in report.text("#chips"))


def test_excluding_a_waker_drops_its_waits_and_no_others(report):
    report.keys("f")
    report.type("exclude", "[timer]")
    assert (report.total("wall"), report.total("wakeup")) == (11_010 * MS, 10_010 * MS)
    report.keys(Keys.ESCAPE)
    report.type("exclude", "wake_up")
    assert (report.total("wall"), report.total("wakeup")) == (13_510 * MS, 2510 * MS)
    assert report.text(".chip .muted") == "hides 10 s of wakers"


@pytest.mark.parametrize("window", [{}, PHONE], ids=["desktop", "phone"])
def test_the_page_stays_still_while_a_search_is_typed(each_page, shop, window):
    report = ReportPage(each_page, shop, **window)
    before = report.place("#offcpu canvas")["top"]
    search(report, "check_stock", "wall", "37% matched, 5 s")
    assert report.top("#offcpu canvas") == pytest.approx(before, abs=1)


def test_the_root_cause_outside_the_target_is_shown(report):
    report.click(".finding[open] .chain li:has(.verdict) .own")
    assert shown_frame(report) == ("outside", "tape_seek")
    assert report.text("#outside mark") == "100% matched, 5 s"
    # The target has a usleep too, which is not the one that was asked for.
    report.click(".finding[open] .chain li:has(.verdict) .own + .frame")
    assert shown_frame(report) == ("outside", "usleep")


def test_a_frame_link_lifts_the_filters_that_hide_it_and_no_others(report):
    report.keys("f")
    report.type("thread", "front")
    report.type("exclude", "sign_receipt")
    report.click("[data-kind=lock]")
    report.click(".finding[open] .chain .own")
    assert shown_frame(report) == ("wall", "fetch_price")
    assert report.texts(".chip") == ["without sign_receipthides 1 s"]


def test_a_frame_is_reached_past_a_zoom_and_however_thin_and_deep(report):
    report.zoom("wall", 1, 0.1)
    assert report.text("#tooltip .name") == "reprice"
    report.click(OWN_FRAME)
    assert shown_frame(report) == ("wall", "check_stock")
    report.keys("/", '"save"', Keys.ENTER)
    assert shown_frame(report) == ("wall", "save")


def test_focus_follows_a_link_and_space_zooms(report):
    report.keys(Keys.SPACE, into=OWN_FRAME)
    assert report.has_focus("#wall canvas")
    report.keys(Keys.UP, Keys.SPACE)
    assert (report.text("#tooltip .name"), report.text("#wall .zoom")) == (
        "serve",
        "zoomed to 44.5%",
    )
    report.keys(Keys.SPACE, into="#wall .reset")
    assert report.has_focus("#wall canvas") and not report.text("#wall .zoom")


def test_focus_survives_the_redraw_of_what_had_it(report):
    report.keys(Keys.SPACE, into=".party.target")
    assert report.text(".chip").startswith("tid ") and report.has_focus(".party.target")
    report.keys(Keys.SPACE, into=".chip")
    assert not report.text(".chip") and report.has_focus("#open-filters")


def test_keys_read_the_waits_of_the_timeline(report):
    report.keys(Keys.DOWN, Keys.DOWN, "n" * 10, into="#lanes canvas")
    assert report.texts("#tooltip > *")[:2] == ["front, tid 100", "cpu 10 ms in 1 sample "]
    report.keys("p", Keys.UP)
    assert report.texts("#tooltip > *")[:2] == ["reprice, tid 101", "network 500 ms 127.0.0.1:7000"]


def test_totals_follow_the_filters_of_kind_and_tid(report):
    report.click("[data-kind=lock]")
    assert report.texts("[data-state]") == ["100%blocked5 s"]
    assert report.texts(".finding .subject strong") == ["stock_lock"]
    report.keys(Keys.ESCAPE, "f")
    report.type("thread", "tid 101")
    assert (report.total("wall"), report.ns("[data-state=blocked]")) == (7500 * MS, 7500 * MS)
    assert report.texts(".lane") == ["repricetid 101"]


@pytest.mark.parametrize("height", [500, 1400], ids=["scrolled", "at_the_top"])
def test_the_timeline_stays_in_place_and_in_order_as_a_range_is_chosen(each_page, shop, height):
    report = ReportPage(each_page, shop, height=height)
    before, lanes = report.place("#overview canvas")["top"], report.texts(".lane")
    report.drag("#overview canvas", 0.8, 0.9)
    assert report.total("wall") < SECOND
    assert report.top("#overview canvas") == pytest.approx(before, abs=1)
    assert report.texts(".lane") == lanes


def test_a_phone_names_the_lanes_and_puts_the_tooltip_away(each_page, shop):
    report = ReportPage(each_page, shop, **PHONE)
    assert each_page.find(".lane .muted").text == "101"
    report.click("#wall canvas", 0.1, 1.5 * FLAME_ROW, kind="touch")
    each_page.until(lambda: report.text("#tooltip .name") == "reprice")
    each_page.run("scrollBy(0, -100)")
    each_page.until(lambda: not report.text("#tooltip"))
    report.click("#lanes canvas", 0.12, AXIS_HEIGHT + 8, kind="touch")
    each_page.until(lambda: "fetch_price" in report.text("#tooltip"))
    report.click("h1", kind="touch")
    each_page.until(lambda: not report.text("#tooltip"))
    box = report.place("#search")
    assert 0 <= box["left"] < box["right"] <= 360 and 0 <= box["top"] < 200
