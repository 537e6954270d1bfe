"""The folded, SVG, pprof and trace formats, as their real readers see them."""

import re
from collections import Counter

import pytest
import synthetic as s
from export_readers import (
    Pprof,
    go_pprof,
    pprof_file,
    svg_frames,
    svg_text,
    totals_ns,
    trace_events,
)
from harness import MS, SECOND, time_under, wallprof
from synthetic import HOSTILE, Synthetic, hostile_capture

pytestmark = pytest.mark.clockless

MUTEX_WAIT = ("pthread_mutex_lock", "do_syscall_64", "futex_wait", "schedule")

# What the shop below spends, in milliseconds.
TOTALS = {"wall": 14_700, "cpu": 400, "offcpu": 14_000, "wakeup": 14_000, "goroutine": 700}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    made = Synthetic(tmp_path_factory.mktemp("shop") / "shop.wallprof")
    front, reprice = made.thread("front"), made.thread("reprice")
    made.park(made.thread("pool"))
    unlock = {
        "wake_source": s.WAKE_THREAD,
        "waker": reprice,
        "waker_user_stack": made.stack("main;reprice;libc.so.6`pthread_mutex_unlock"),
        "waker_kernel_stack": made.kernel_stack("futex_wake"),
    }
    # check_stock calls from two places, and the first of them is in inlined code.
    inlining, plain = (made.frame("check_stock", address=address) for address in (0x110, 0x180))
    made.add("lines", frame=inlining, function="take", file="src/stock.h", line=7)
    made.add("lines", frame=inlining, function="check_stock", file="src/stock.c", line=42)
    made.add("lines", frame=plain, function="check_stock", file="src/stock.c", line=60)
    made.lock(front, 2000 * MS, [made.frame("main"), inlining], "stock_lock", **unlock)
    made.lock(front, 1000 * MS, [made.frame("main"), plain], "stock_lock", **unlock)
    made.wait(front, 200 * MS, "main;render", state=s.RUNNABLE)
    made.wait(front, 100 * MS, "main;render", state=s.THROTTLED)
    made.run(front, 30, "main;render")
    made.run(reprice, 10, "main;reprice", "do_syscall_64;copy_to_user")
    made.fsync(
        reprice,
        1000 * MS,
        "main;save",
        "/var/log/shop.log",
        wake_source=s.WAKE_INTERRUPT,
        waker=front,
        waker_user_stack=made.stack("main;bystander"),
        waker_kernel_stack=made.kernel_stack("nvme_irq"),
    )
    made.wait(front, 700 * MS, "serve;sync.(*Mutex).Lock", flags=s.EVENT_GOROUTINE, goroutine=17)
    return made.finish()


def folded(capture, *args):
    lines = capture.report("--format", "folded", *args).splitlines()
    stacks = {tuple(line.rsplit(" ", 1)[0].split(";")): int(line.split()[-1]) for line in lines}
    assert len(stacks) == len(lines)
    return stacks


def test_folded_merges_by_name_and_marks_what_is_neither_running_nor_blocked(shop):
    assert folded(shop) == {
        ("front", "main", "check_stock", *MUTEX_WAIT): 3_000_000,
        ("front", "main", "render"): 300_000,
        ("front", "main", "render", "[runnable]"): 200_000,
        ("front", "main", "render", "[throttled]"): 100_000,
        ("pool", "[idle]"): 10_000_000,
        ("reprice", "main", "reprice", "do_syscall_64", "copy_to_user"): 100_000,
        ("reprice", "main", "save", "fsync", "do_syscall_64", "vfs_fsync", "io_schedule"): 10**6,
    }


def test_idle_time_has_its_stack_on_request(shop):
    assert time_under(shop.folded(), "pool", "event_loop", "epoll_wait") == 10 * SECOND


def test_wakeup_blames_the_waker_and_never_the_thread_under_an_interrupt(shop):
    assert folded(shop, "--kind", "wakeup", "--idle") == {
        ("reprice", "main", "reprice", "pthread_mutex_unlock", "futex_wake", "[woke front]"): 3e6,
        ("[interrupt]", "nvme_irq", "[woke reprice]"): 1e6,
        ("[not woken]", "[woke pool]"): 10e6,
    }


def test_goroutines_are_only_in_their_own_kind(shop):
    assert folded(shop, "--kind", "goroutine") == {("front", "serve", "sync.(*Mutex).Lock"): 7e5}


def test_rounding_to_microseconds_keeps_the_total(tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    thread = made.thread("app")
    for number in range(500):
        made.fsync(thread, 1400, f"main;f{number}", "/log")
    stacks = folded(made.finish())
    assert sum(stacks.values()) == 700
    assert set(stacks.values()) == {1, 2}


@pytest.mark.parametrize("kind", TOTALS)
def test_every_format_has_the_same_total(shop, tmp_path, kind):
    totals = totals_ns(shop, tmp_path, "--kind", kind)
    assert totals == dict.fromkeys(totals, TOTALS[kind] * MS)


def test_every_format_keeps_to_a_range_of_time(shop, tmp_path):
    only = ("--thread", "front", "--since", "1.5s", "--until", "2.5s")
    totals = totals_ns(shop, tmp_path, *only)
    assert totals == dict.fromkeys(totals, SECOND)
    profile = Pprof(pprof_file(shop, tmp_path, *only)).message
    assert (profile.time_nanos, profile.duration_nanos) == (s.START_UNIX_NS + 1500 * MS, SECOND)
    waits = [event for event in trace_events(shop, *only) if event["cat"] == "lock"]
    assert [(wait["ts"], wait["dur"]) for wait in waits] == [(1.5e6, 0.5e6), (2e6, 0.5e6)]


def test_a_capture_without_events_gives_valid_empty_files(tmp_path):
    capture = Synthetic(tmp_path / "x.wallprof").finish()
    svg = capture.report("--format", "svg")
    assert (folded(capture), trace_events(capture), svg_frames(svg)) == ({}, [], {})
    assert "no time" in svg_text(svg, "details")
    assert "wall/nanoseconds" in go_pprof(pprof_file(capture, tmp_path), "-raw")


def test_svg_frames_are_as_wide_as_their_time_and_coloured_by_kind(shop):
    frames = svg_frames(shop.report("--format", "svg"))
    whole, lock = frames[()], frames["front", "main", "check_stock"]
    assert lock.width / whole.width == pytest.approx(3000 / TOTALS["wall"], abs=1e-4)
    assert frames["front", "main", "render"].x == pytest.approx(lock.x + lock.width, abs=0.02)
    assert lock.y < frames["front", "main"].y < whole.y
    others = [("reprice", "main", "save"), ("reprice", "main", "reprice"), ("pool", "[idle]")]
    assert len({lock.fill, *(frames[path].fill for path in others)}) == 4


def test_svg_tooltip_has_the_source_of_the_heaviest_call(shop):
    frames = svg_frames(shop.report("--format", "svg"))
    assert frames["front", "main", "check_stock"].tooltip.splitlines() == [
        "check_stock (3.0 s, 20.41%)",
        "mostly lock",
        "in app",
        "at src/stock.c:42",
        "inlined take at src/stock.h:7",
    ]


def test_svg_says_what_filters_hid(shop):
    svg = shop.report("--format", "svg", "--exclude", "save")
    assert "filters hide 1.0 s" in svg_text(svg, "subtitle")


def test_losses_are_stated_in_every_format_that_can_hold_them(tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    made.run(made.thread("app"), 1, "main")
    made.add("losses", time_ns=MS, events=12, lost_ns=SECOND, cause="ring full", cure="use --ring")
    capture = made.finish()
    (loss,) = [event["args"] for event in trace_events(capture) if event["cat"] == "loss"]
    assert loss == {"events": 12, "lost_ns": SECOND, "cause": "ring full", "cure": "use --ring"}
    for text in (
        svg_text(capture.report("--format", "svg"), "warning"),
        go_pprof(pprof_file(capture, tmp_path), "-comments"),
    ):
        assert re.search(r"12 events \(1.0 s\).*ring full.*use --ring", text)


@pytest.mark.parametrize("kind", TOTALS)
def test_pprof_meets_the_rules_of_pyroscope_and_parca(shop, tmp_path, kind):
    profile = Pprof(pprof_file(shop, tmp_path, "--kind", kind))
    message = profile.message
    assert profile.strings[0] == ""
    for table in ("mapping", "location", "function"):
        assert [row.id for row in message[table]] == list(range(1, len(message[table]) + 1))
    assert all(mapping.has_functions for mapping in message["mapping"])
    assert all(location["line"] for location in message["location"])
    assert all(profile.strings[function.name] for function in message["function"])
    assert (message.time_nanos, message.duration_nanos) == (s.START_UNIX_NS, 10 * SECOND)
    assert message.period > 0
    for value_type in (message.sample_type, message.period_type):
        assert re.fullmatch(r"\w+/nanoseconds", "/".join(profile.value_type(value_type)))


def test_pprof_has_files_lines_inlined_frames_and_labels(shop, tmp_path):
    path = pprof_file(shop, tmp_path, "--kind", "offcpu", "--wait-kind", "lock")
    profile = Pprof(path)
    heavy, light = profile.message["sample"]
    assert profile.lines(heavy)[1] == ("check_stock", "src/stock.c", 42)
    assert profile.lines(heavy)[2] == ("take", "src/stock.h", 7)
    assert profile.lines(light)[1] == ("check_stock", "src/stock.c", 60)
    assert profile.labels(heavy) == {"kind": "lock", "thread": "front"}
    top = go_pprof(path, "-top", "-lines", "-cum")
    assert "File: app" in top and "Type: off_cpu" in top
    assert re.search(r"2s +66.67% +take src/stock.h:7 \(inline\)", top)


def test_trace_draws_an_arrow_from_the_waker_to_the_end_of_each_wait(shop):
    events = trace_events(shop)
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    starts, ends = ({e["id"]: e for e in events if e["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    arrows = [(names[e["tid"]], names[ends[id]["tid"]], ends[id]["ts"]) for id, e in starts.items()]
    assert arrows == [("reprice", "front", pytest.approx(end, abs=1)) for end in (2e6, 3e6)]
    # A viewer drops an arrow whose end lies in no slice.
    slices = [e for e in events if e["ph"] == "X" and e["cat"] == "wakeup"]
    middles = {(e["tid"], e["ts"] + e["dur"] / 2) for e in slices}
    assert {(e["tid"], e["ts"]) for e in (*starts.values(), *ends.values())} == middles
    (disk,) = [event for event in events if event["cat"] == "disk"]
    assert "/var/log/shop.log" in disk["name"]
    assert (disk["args"]["stack"], disk["args"]["woken_by"]) == ("main;save;fsync", "[interrupt]")


def test_trace_keeps_threads_that_had_one_tid_apart_and_shows_requests(tmp_path):
    made = Synthetic(tmp_path / "x.wallprof")
    for comm in ("first", "second"):
        thread = made.thread(comm, tid=555)
        made.fsync(thread, MS, "main", "/log")
    label = made.intern("labels", text="GET /")
    made.add("requests", thread=thread, label=label, duration_ns=2 * MS, running_ns=2 * MS)
    events = trace_events(made.finish())
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [names[e["tid"]] for e in events if e["ph"] == "X"] == ["first", "second (tid 555)"]
    spans = [(e["ph"], e["name"], e["ts"]) for e in events if e["cat"] == "request"]
    assert spans == [("b", "GET /", 0), ("e", "GET /", 2000)]
    assert "disk /log" in [e["name"] for e in events if e["cat"] == "step"]


def test_hostile_names_stay_one_frame_of_text_in_every_format(tmp_path):
    capture = hostile_capture(tmp_path / "x.wallprof")
    shown = list(HOSTILE.values())
    in_folded = [name.replace(";", ":").replace(" 42", r"\x2042") for name in shown]
    assert folded(capture, "--kind", "cpu") == {(name, name): 10_000 for name in in_folded}

    frames = svg_frames(capture.report("--format", "svg", "--kind", "cpu"))
    assert {path for path in frames if len(path) > 1} == {(name, name) for name in shown}
    for frame in frames.values():
        assert len(frame.label.encode("gbk", "replace")) * 7 <= frame.width

    profile = Pprof(pprof_file(capture, tmp_path, "--kind", "cpu"))
    assert profile.stacks() == Counter({(name,): 10 * MS for name in shown})

    events = trace_events(capture)
    assert {e["args"]["name"] for e in events if e["name"] == "thread_name"} == set(shown)
    assert {e["name"] for e in events if e["ph"] == "i"} == set(shown)

    for kind in ("wall", "wakeup"):
        assert len(set(totals_ns(capture, tmp_path, "--kind", kind).values())) == 1
    for name in ("folded", "svg", "trace"):
        raw = wallprof("report", capture.path, "--format", name, text=False).stdout
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", raw.decode())


@pytest.mark.parametrize(
    "name, start", [("x.svg", b"<?xml"), ("x.folded", b"front;"), ("x.pprof", b"\x1f\x8b")]
    + [(name, b'{"displayTimeUnit"') for name in ("x.trace", "x.trace.json")]
)
def test_the_ending_of_the_output_chooses_the_format(shop, tmp_path, name, start):
    shop.report("-o", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
