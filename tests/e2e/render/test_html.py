"""The HTML report, in Chromium. Any console error or network request fails a test."""

import re

import pytest
from harness import MS, SECOND
from pytest import approx
from report_page import AXIS_HEIGHT, ReportPage
from selenium.webdriver import Keys
from synthetic import (
    EVENT_CLIPPED_END,
    EVENT_GOROUTINE,
    HOSTILE,
    RUNNABLE,
    WAKE_INTERRUPT,
    WAKE_THREAD,
    Synthetic,
    hostile_capture,
)

pytestmark = pytest.mark.clockless

LOCK_COLOUR, NETWORK_COLOUR = (0xD5, 0x5E, 0x00, 255), (0x00, 0x72, 0xB2, 255)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """
    10 s that are not idle. In the first 5 s of the window `front` waits 5 s for a lock, which
    `reprice` holds through 3 s of replies. Then `front` runs for 1 s and is queued for 0.5 s, and
    `reprice` syncs for 0.5 s. `parked` is idle throughout.
    """
    made = Synthetic(tmp_path_factory.mktemp("html") / "shop.wallprof")
    front, reprice = made.thread("front"), made.thread("reprice")
    pricer = made.thread("pricer", pid=200)
    made.db.execute("UPDATE threads SET role = 2 WHERE id = ?", (pricer,))
    made.park(made.thread("parked"))
    check_stock = made.frame("check_stock")
    made.add("lines", frame=check_stock, function="take_lock", file="lock.h", line=7)
    made.add("lines", frame=check_stock, function="check_stock", file="shop.c", line=42)
    unlock = made.stack("reprice_all;libc.so.6`pthread_mutex_unlock")
    for turn in range(10):
        woken = {"wake_source": WAKE_THREAD, "waker": reprice, "waker_user_stack": unlock}
        made.lock(front, 500 * MS, [made.frame("serve"), check_stock], "stock_lock", **woken)
        answered = {"wake_source": WAKE_THREAD, "waker": pricer, "start_ns": turn * 500 * MS}
        made.reply(reprice, 300 * MS, "reprice_all;fetch_price", "127.0.0.1:7000", **answered)
    made.run(front, 100, "serve;sign_receipt")
    made.wait(front, 500 * MS, "serve;sign_receipt", state=RUNNABLE)
    synced = {"wake_source": WAKE_INTERRUPT, "start_ns": 6 * SECOND}
    made.fsync(reprice, 500 * MS, "reprice_all;save", "/var/prices", **synced)
    return made.finish()


@pytest.fixture
def report(page, shop):
    return ReportPage(page, shop)


def folded_total(capture, *options):
    return sum(capture.folded(*options).values())


def test_findings_come_first_with_chain_and_advice(report, shop):
    findings = shop.json()["findings"]
    assert report.texts("main h2")[0] == "Findings"
    subjects = [each["resource"] or each["function"] for each in findings[:5]]
    assert report.texts(".finding .subject strong") == subjects
    first = report.text(".finding[open]")
    for expected in ("stock_lock", "check_stock", "10 waits", "p99 500 ms", findings[0]["advice"]):
        assert expected in first
    assert re.search("reprice.*network.*127.0.0.1:7000.*fetch_price", report.text("[open] .chain"))


def test_only_a_chain_with_evidence_claims_a_root_cause(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    waiter, holder = made.thread("waiter"), made.thread("holder")
    other, stranger = made.thread("other"), made.thread("stranger", pid=200)
    made.db.execute("UPDATE threads SET role = 2 WHERE id = ?", (stranger,))
    made.lock(waiter, 4 * SECOND, "serve", "known_lock", wake_source=WAKE_THREAD, waker=holder)
    made.fsync(holder, 4 * SECOND, "save", "/var/log", wake_source=WAKE_INTERRUPT)
    made.lock(other, 3 * SECOND, "audit", "vague_lock", wake_source=WAKE_THREAD, waker=stranger)
    cards = ReportPage(page, made.finish()).texts(".finding")
    [known], [vague] = ([c for c in cards if name in c] for name in ("known_lock", "vague_lock"))
    assert "root cause" in known and "evidence is thin" not in known
    assert "evidence is thin" in vague and "root cause" not in vague


def test_finding_links_to_its_frames(report):
    report.click(".finding[open] .show")
    assert report.total("wall") == 5 * SECOND
    assert 0 < report.browser.run("return wall.getBoundingClientRect().top") < 900
    assert report.frame("wall", 3, 0.99)[0] == "check_stock"

    report.click("#chips .chip")
    report.click(".finding[open] .body > .trail .own")
    assert report.text("#wall mark") == "50% matched, 5 s"


@pytest.mark.parametrize(
    "options", [(), ("--exclude", "fetch_price"), ("--since", "1.25s", "--until", "5.5s")]
)
def test_totals_agree_with_the_folded_stacks(page, shop, options):
    report = ReportPage(page, shop, "--idle", *options)
    for graph in ("wall", "cpu", "offcpu", "wakeup"):
        expected = folded_total(shop, "--kind", graph, *options)
        assert report.total(graph) == approx(expected, rel=0.001)
    assert ("out of this page" in report.text("#caveats")) == bool(options)


def test_split_is_the_ledger(report, shop):
    threads = shop.json()["threads"]
    shown = {state: report.ns(f"[data-state={state}]") for state in ("running", "blocked", "idle")}
    assert shown["running"] == sum(thread["running_ns"] for thread in threads)
    assert shown["blocked"] + shown["idle"] == sum(thread["blocked_ns"] for thread in threads)
    assert shown["idle"] == 10 * SECOND


def test_idle_switch_adds_the_parked_thread(report):
    assert report.total("wall") == 10 * SECOND
    assert "parked" not in report.text("#lanes .labels")
    report.click("#switch-idle")
    assert report.total("wall") == 20 * SECOND
    assert report.frame("wall", 2, 0.25)[0] == "event_loop"
    assert "parked" in report.text("#lanes .labels")


def test_runtime_preset_can_be_switched_off(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    made.run(made.thread("busy"), 100, "main")
    made.reply(made.thread("watcher"), 2 * SECOND, "watch_config", "127.0.0.1:2379")
    preset = tmp_path / "mine.preset"
    preset.write_text("idle watch_config\n")
    report = ReportPage(page, made.finish(), "--preset", preset)
    assert report.total("wall") == SECOND
    report.keys("f")
    report.click("#switch-presets")
    assert report.total("wall") == 3 * SECOND


def test_frames_are_coloured_by_kind_and_give_their_source(report):
    assert report.colour("wall", 3, 0.25) == LOCK_COLOUR
    assert report.colour("wall", 3, 0.8) == NETWORK_COLOUR
    assert report.frame("wall", 3, 0.25) == [
        "check_stock",
        "app, native",
        "5 s, 50% of this graph",
        "lock 100%",
        "100%shop.c:42\n  inlined take_lock, lock.h:7",
    ]


def test_click_zooms_and_the_zoom_survives_a_filter(report):
    report.zoom("wall", 1, 0.9)
    assert report.frame("wall", 3, 0.1)[0] == "fetch_price"
    assert report.text("#wall .zoom") == "zoomed to 35%"
    report.click("#switch-idle")
    assert report.text("#wall .zoom") == "zoomed to 17.5%"
    report.click("#wall .reset")
    assert report.text("#wall .zoom") == ""


def test_search_gives_the_matched_share_once_for_each_stack(report):
    report.keys("/", "/serve|check_stock|save/")
    report.browser.until(lambda: report.text("#wall mark") == "70% matched, 7 s")
    assert report.text("#cpu mark") == "100% matched, 1 s"
    assert report.colour("wall", 3, 0.25) != LOCK_COLOUR
    report.keys("(")  # no longer between slashes, so plain text
    report.browser.until(lambda: report.text("#wall mark") == "No match")


def test_invert_begins_at_the_innermost_frames(report):
    report.click("#switch-invert")
    assert report.frame("offcpu", 1, 0.1)[:3:2] == ["schedule", "8 s, 94.1% of this graph"]
    report.click("#open-filters")
    report.click("#switch-kernelFrames")
    assert report.frame("offcpu", 1, 0.1)[0] == "pthread_mutex_lock"


def test_dragging_a_range_filters_the_rest(report, shop):
    report.drag("#overview canvas", 0.1, 0.3)
    assert report.total("cpu") == 0
    expected = folded_total(shop, "--since", "1s", "--until", "3s", "--exclude", "event_loop")
    assert report.total("wall") == approx(expected, rel=0.01)
    assert report.texts(".finding .subject strong") == ["stock_lock", "127.0.0.1:7000"]
    assert "interrupt" not in report.text("#waits")
    assert report.ns("[data-state=idle]") == approx(2 * SECOND, rel=0.01)

    report.drag("#lanes canvas", 0.75, 0.25)  # these show only the range
    assert report.ns("[data-state=idle]") == approx(SECOND, rel=0.01)
    report.click("#lanes canvas", clicks=2)
    assert report.total("wall") == 10 * SECOND


def test_timeline_names_the_wait_under_the_pointer(report):
    thread, wait, calls, waker = report.hover("#lanes canvas", 0.12, AXIS_HEIGHT + 8)
    assert (wait, waker) == ("lock 500 ms stock_lock", "Waker: reprice")
    assert thread == "front, tid 100" and "check_stock" in calls
    report.click(".lane:nth-child(2)")
    assert report.total("wall") == 3500 * MS


def test_filters_say_how_much_they_hide(report):
    report.click("#open-filters")
    report.type("exclude", "sign_rec")
    report.type("include", "/serve|fetch/")
    report.type("thread", "/^fro/")
    hidden = ["hides 3.5 s", "hides 0", "hides 1.5 s"]
    assert (report.texts(".chip .muted"), report.total("wall")) == (hidden, 5 * SECOND)
    report.click("#chips .link")

    report.click('[data-preset="I/O"]')
    assert report.total("wall") == 3500 * MS
    report.click("[data-kind=lock]")
    assert report.total("wall") == 8500 * MS
    report.keys("1 s", into="#min-wait")
    assert report.total("wall") == 0


def test_waker_graph_and_diagram_say_who_ended_each_wait(report):
    names = [report.frame("wakeup", row, 0.1)[0] for row in range(1, 5)]
    assert names == ["reprice", "reprice_all", "pthread_mutex_unlock", "[woke front]"]
    arrows = {title.split("\n")[0] for title in report.labels(".edge")}
    assert arrows == {
        "front waited 5 s for reprice: lock",
        "reprice waited 3 s for pricer: network",
        "reprice waited 500 ms for [interrupt]: disk",
        "front waited 500 ms for [a CPU]: runqueue",
    }


def test_diagram_leads_to_the_holder_of_a_lock_and_not_to_the_waiter_ahead(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    holder, first, second = (made.thread(name) for name in ("holder", "first", "second"))
    made.fsync(holder, 4 * SECOND, "save", "/var/log", wake_source=WAKE_INTERRUPT)
    made.lock(first, 4 * SECOND, "serve", "big_lock", wake_source=WAKE_THREAD, waker=holder)
    made.lock(second, 4010 * MS, "serve", "big_lock", wake_source=WAKE_THREAD, waker=first)
    report = ReportPage(page, made.finish())
    arrows = re.findall(r"(\w+) waited \S+ s for (\w+): lock", "\n".join(report.labels(".edge")))
    assert sorted(arrows) == [("first", "holder"), ("second", "holder")]


def test_diagram_draws_a_deadlock_as_a_cycle(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    threads = [made.thread(name) for name in "abc"]
    for number, thread in enumerate(threads):
        stuck = {"holder": threads[number - 1], "flags": EVENT_CLIPPED_END}
        made.lock(thread, 10 * SECOND, "main", f"lock_{number}", **stuck)
    report = ReportPage(page, made.finish())
    arrows = re.findall(r"(\w) waited .* for (\w)", "\n".join(report.labels(".edge")))
    assert sorted(arrows) == [("a", "c"), ("b", "a"), ("c", "b")]


def test_diagram_merges_many_like_named_processes(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    backends = [made.thread(f"backend-{number}", pid=100 * number) for number in range(1, 21)]
    for waiter, holder in zip(backends, backends[1:]):
        made.lock(waiter, SECOND, "main", "row", wake_source=WAKE_THREAD, waker=holder)
    report = ReportPage(page, made.finish())
    assert report.labels(".edge") == ["backend-* waited 19 s for another backend-*: lock\nrow"]
    report.click(".party.target")
    assert report.text(".chip").startswith(r"thread /^backend-\d+$/")
    assert report.total("wall") == 19 * SECOND


def test_keyboard_alone_walks_zooms_and_narrows(report):
    report.keys(Keys.DOWN, Keys.RIGHT, Keys.DOWN, Keys.DOWN, Keys.ENTER, into="#wall canvas")
    assert report.text("#tooltip .name") == "fetch_price"
    assert report.text("#wall .zoom") == "zoomed to 30%"
    report.keys(Keys.BACKSPACE)
    assert report.text("#wall .zoom") == "zoomed to 35%"
    report.keys(Keys.ESCAPE)
    assert report.text("#wall .zoom") == ""

    report.keys("+", Keys.RIGHT, "d", into="#overview canvas")
    assert report.text(".chip") == "3.75 s to 8.75 s"
    report.keys(Keys.ESCAPE, "?")
    assert report.total("wall") == 20 * SECOND
    assert report.browser.find("#help").is_displayed()


def test_phone_page_fits_and_follows_the_theme(page, shop):
    report = ReportPage(page, shop, width=360, height=740, dark=True)
    report.click("#open-filters")
    assert page.run("const e = document.documentElement; return e.scrollWidth - e.clientWidth") <= 0
    assert report.place("#cpu")["width"] > 320

    dark = report.colour("wall", 0, 0.5)
    report.keys("t")
    assert max(dark[:3]) < 100 < 200 < min(report.colour("wall", 0, 0.5)[:3])


def test_hostile_names_stay_text(page, tmp_path):
    report = ReportPage(page, hostile_capture(tmp_path / "x.wallprof"))
    names = set(HOSTILE.values())
    assert set(report.texts(".lane > :first-child")) == names
    middles = [(index + 0.5) / len(names) for index in range(len(names))]
    assert {report.frame("wall", 2, across)[0] for across in middles} == names
    assert r"\x1b<b>\xff" in report.text("#about")
    assert page.run("return [document.scripts.length, document.querySelector('b')]") == [2, None]


def test_policy_refuses_other_scripts_and_markup(report):
    page = report.browser
    assert "Trusted" in page.run("try { wall.innerHTML = '<b>' } catch (e) { return e.message }")
    report.path.write_text(report.path.read_text() + "<script>document.body.id = 'ran'</script>")
    page.open(report.path)
    assert page.run("return document.body.id") == ""
    assert any("Content Security Policy" in complaint for complaint in page.complaints())


def test_file_cut_short_says_so(report):
    report.path.write_text(report.path.read_text()[:-300])
    report.browser.open(report.path)
    report.browser.until(lambda: "may be cut short" in report.text("#loading"))


def test_empty_capture_shows_losses_notes_and_thresholds(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    for _ in range(2):
        made.add("losses", events=600, lost_ns=SECOND, cause="ring full", cure="raise --ring")
    made.add("notes", text="start java with a perf map")
    made.add("thresholds", threshold_ns=MS)
    made.add("thresholds", time_ns=3 * SECOND, threshold_ns=8 * MS)
    report = ReportPage(page, made.finish())
    caveats = report.texts("#caveats li")
    assert "Lost 1,200 events (2 s): ring full; raise --ring" in caveats
    assert "start java with a perf map" in caveats
    assert "1 ms at first, and 8 ms at most (from 3.0 s)" in report.text("#about")
    assert report.total("wall") == 0
    assert report.texts("#requests, #request, #task") == []


def test_goroutines_have_a_graph_of_their_own(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    thread = made.thread("server")
    made.run(thread, 10, "main.main")
    stack = "main.handle;sync.(*Mutex).Lock"
    made.wait(thread, 2 * SECOND, stack, call="sync.Mutex.Lock", flags=EVENT_GOROUTINE, goroutine=7)
    report = ReportPage(page, made.finish())
    assert (report.total("task"), report.total("wall")) == (2 * SECOND, 100 * MS)
    assert report.text("#task h2") == "Goroutines"
    assert report.frame("task", 3)[0] == "sync.(*Mutex).Lock"


def test_slowest_request_leads_to_its_waits(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    thread, label = made.thread("server"), made.add("labels", text="GET /<cart>")
    for number in range(1, 101):
        ns, start_ns = number * MS // 2, number * 60 * MS
        times = {"start_ns": start_ns, "duration_ns": ns, "blocked_ns": ns}
        made.add("requests", thread=thread, label=label, **times)
        made.lock(thread, ns, "handle", "cart_lock", start_ns=start_ns)
    cut = {"duration_ns": SECOND, "blocked_ns": SECOND, "flags": EVENT_CLIPPED_END}
    made.add("requests", thread=thread, label=label, start_ns=9 * SECOND, **cut)
    report = ReportPage(page, made.finish())
    figures = report.texts("[data-figure] strong")
    assert figures == ["100", "25.3 ms", "25.5 ms", "45.5 ms", "50 ms", "50 ms"]
    assert report.labels(".bucket.tail") == ["41.9 ms to 50.3 ms: 17 requests"]
    report.keys(*[Keys.RIGHT] * len(page.find_all(".bucket")), into=".bucket")
    assert report.text("#tooltip") == "41.9 ms to 50.3 ms: 17 requests"
    assert report.texts(".slow-request .link")[0] == "GET /<cart>"
    assert report.texts(".slow-request strong")[:2] == ["over 1 s", "50 ms"]
    assert ["cart_lock" in card for card in report.texts("#requests details")] == [True, True]
    report.click(".slow-request:nth-of-type(2)")
    report.click(".to-timeline")
    assert report.total("wall") == 50 * MS


def test_deep_stack_is_reached_by_zooming(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    made.run(made.thread("deep"), 1, ";".join(f"f{depth}" for depth in range(2000)))
    report = ReportPage(page, made.finish())
    report.zoom("cpu", 23)
    assert report.frame("cpu", 23)[0] == "f40"
    report.click("#cpu .deeper")
    assert report.frame("cpu", 125)[0] == "f142"


def test_very_many_events_keep_their_total_in_a_small_page(page, tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    thread = made.thread("busy")
    made.lock(thread, 10_000, "main", "hot_lock")
    stacks = [made.stack(f"main;f{number}") for number in range(460)]
    columns = [row[1] for row in made.columns["events"]]
    varied = {
        "start_ns": "i * 20000",
        "user_stack": f"{stacks[0]} + i % 460",
        "waker_kernel_stack": f"{stacks[0]} + i / 460 % 460",
    }
    made.db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 449999) "
        f"INSERT INTO events ({', '.join(columns)}) "
        f"SELECT {', '.join(varied.get(name, name) for name in columns)} FROM n, events"
    )
    report = ReportPage(page, made.finish(), "--idle")
    # Of so large a report, a graph is drawn only when it comes into sight.
    assert report.texts("#wakeup .total") == []
    for graph in ("wall", "wakeup"):
        report.place(f"#{graph}")
        page.until(lambda: report.texts(f"#{graph} .total"))
        assert report.total(graph) == 450_000 * 10_000
    assert "[small stacks]" in report.text("#caveats")
    assert "are merged" in report.text("#about")
    assert report.path.stat().st_size < 2**21
