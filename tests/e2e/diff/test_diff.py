"""`wallprof diff`: did the fix work, and does the gate catch what got worse?"""

import itertools
import json
import re

import pytest
from diff_captures import run_steadily, steadily
from export_readers import svg_frames
from harness import MS, SECOND, wallprof
from synthetic import HOSTILE, Synthetic, hostile_capture

pytestmark = pytest.mark.clockless


@pytest.fixture
def made(tmp_path):
    numbers = itertools.count()
    return lambda **options: Synthetic(tmp_path / f"{next(numbers)}.wallprof", **options)


@pytest.fixture
def shop(made):
    """A capture with so many milliseconds in each of four findings."""

    def build(lock=0, disk=0, reply=0, cpu=0, **options):
        capture = made(**options)
        if lock:
            steadily(capture.lock, "front", lock * MS, "main;check_stock", "stock_lock")
        if disk:
            steadily(capture.fsync, "log", disk * MS, "main;save", "/var/log/shop.log")
        if reply:
            steadily(capture.reply, "ask", reply * MS, "main;ask", "10.0.0.7:5432")
        run_steadily(capture, capture.thread("render"), cpu // 10, "main;render")
        return capture.finish()

    return build


def diff(before, after, *args, **options):
    return wallprof("diff", before.path, after.path, *args, **options)


def findings(before, after, *args):
    return json.loads(diff(before, after, "--format", "json", *args).stdout)["findings"]


def changes(before, after, *args):
    return [
        (row["kind"], row["change"], row["before_ns"] // MS, row["after_ns"] // MS)
        for row in findings(before, after, *args)
    ]


def gate(before, after, percent, *args):
    result = diff(before, after, "--fail-above", percent, "--format=json", *args, status=None)
    failed = json.loads(result.stdout)["gate"]["failed"]
    assert result.returncode == int(failed)
    return result.stderr if failed else "passed"


def test_findings_that_went_came_grew_and_shrank_are_listed_by_the_size_of_the_change(shop):
    before, after = shop(lock=8000, disk=1000, cpu=6000), shop(disk=2000, reply=500, cpu=3000)
    assert changes(before, after) == [
        ("lock", "gone", 8000, 0),
        ("cpu", "shrank", 6000, 3000),
        ("disk", "grew", 1000, 2000),
        ("network", "new", 0, 500),
    ]
    text = diff(before, after).stdout
    assert "1 gone, 1 shrank, 1 grew, 1 new" in text
    row = r"gone +8.0 s +0 +-100% +800 ms +lock stock_lock.*\n +main > check_stock > "
    assert re.search(row, text)
    assert re.search(r"blocked +9.0 s +2.5 s +-72%", text)


def test_running_that_grew_as_waits_shrank_is_explained(shop):
    slow, fixed, line = shop(lock=8000, disk=1000), shop(lock=100, disk=1000), "more work done"
    assert line in diff(slow, fixed).stdout
    assert line in diff(slow, fixed, "--format", "html").stdout
    assert line not in diff(fixed, slow).stdout
    assert line not in diff(slow, slow).stdout
    assert line not in diff(slow, fixed, "--no-scale").stdout


def test_captures_of_different_lengths_are_compared_for_equal_time(shop):
    long, short = shop(lock=8000, window_ns=20 * SECOND), shop(lock=2000, window_ns=5 * SECOND)
    assert changes(long, short) == [("lock", "same", 2000, 2000)]
    assert changes(short, long) == [("lock", "same", 8000, 8000)]
    assert "scaled by 0.25" in diff(long, short).stdout
    assert changes(long, short, "--no-scale") == [("lock", "shrank", 8000, 2000)]


def test_findings_and_frames_match_across_a_rebuild_and_a_restart(made):
    def run(build_id, number, lock, suffix, offset, port):
        capture = made(build_id=build_id)
        threads = [capture.thread(f"worker-{number + n}", pid=number) for n in range(3)]
        capture.lock(threads[0], SECOND, f"main;update{suffix};app+{offset}", lock)
        capture.reply(threads[1], 2 * SECOND, "main;ask", f"127.0.0.1:{port}")
        capture.fsync(threads[2], 3 * SECOND, f"main;save::h{offset[2:] * 4}", f"/run/{number}/log")
        return capture.finish()

    before = run("aa", 100, "0x55d0c0de0040", ".isra.0", "0x11f0", 41234)
    after = run("bb", 2000, "0x5611aa700080", ".constprop.3.cold", "0x1a40", 55001)
    assert [change for _, change, _, _ in changes(before, after)] == ["same"] * 3
    frames = svg_frames(diff(before, after, "--format", "svg").stdout)
    assert ("worker-N", "main", "update", "app+0x?") in frames
    assert all(frame.tooltip.endswith(", same)") for frame in frames.values())


def test_a_finding_matches_when_its_caller_was_inlined_or_its_file_renamed(made):
    before, after = made(), made()
    before.lock(before.thread("a"), SECOND, "main;serve;update", "0x1000")
    after.lock(after.thread("a"), SECOND, "main;update", "0x2000")
    before.lock(before.thread("b"), SECOND, "main;flush;take", "cache_lock")
    after.lock(after.thread("b"), SECOND, "main;flush", "cache_lock")
    before.fsync(before.thread("c"), SECOND, "main;save", "/tmp/runXyz/log")
    after.fsync(after.thread("c"), SECOND, "main;save", "/tmp/runAbc/log")
    assert [row[1] for row in changes(before.finish(), after.finish())] == ["same"] * 3


def test_different_waits_that_look_alike_stay_apart(made):
    def run(first, second):
        capture = made()
        for port, time in ((5432, first), (6379, second)):
            steadily(capture.reply, "a", time, "main;ask", f"10.0.0.7:{port}")
        for offset, lock, time in (("0x10", "0x7000", first), ("0x90", "0x8000", second)):
            steadily(capture.lock, "b", time, f"main;app+{offset}", lock)
        return capture.finish()

    rows = changes(run(SECOND, 3 * SECOND), run(3 * SECOND, SECOND))
    assert sorted(row[:2] for row in rows) == [
        (kind, change) for kind in ("lock", "network") for change in ("grew", "shrank")
    ]


def test_the_gate_fails_only_above_its_percentage_and_names_the_finding(shop):
    before, after = shop(lock=2000, disk=9000), shop(lock=2600, disk=8400)
    message = gate(before, after, "25%")
    assert "lock stock_lock went from 2.0 s to 2.6 s" in message and message.count("\n") == 1
    assert gate(before, after, 35) == gate(before, before, 0) == "passed"
    assert gate(before, after, 25, "--exclude", "check_stock") == "passed"
    assert "lock stock_lock went from 0" in gate(shop(disk=9000), after, 1000)


def test_the_gate_ignores_tiny_findings_unless_told_how_small_noise_is(shop):
    before, after = shop(lock=5000, disk=2), shop(lock=5000, disk=40, reply=30)
    assert gate(before, after, 5) == "passed"
    assert "disk" in gate(before, after, 5, "--noise", "10ms")
    brief = {"window_ns": 200 * MS}
    assert gate(shop(lock=1, **brief), shop(lock=20, **brief), 5) == "passed"


def test_the_gate_allows_for_the_error_of_sampling(shop):
    assert gate(shop(cpu=1000), shop(cpu=1300), 10) == "passed"
    assert "cpu" in gate(shop(cpu=1000), shop(cpu=2000), 10)
    assert "disk" in gate(shop(disk=1000), shop(disk=1300), 10)


def test_the_gate_catches_many_small_regressions_by_their_total(made):
    def run(each_ns):
        capture = made()
        for name in "abcdefghij":
            steadily(capture.lock, "app", each_ns, f"main;{name}", f"{name}_lock")
        return capture.finish()

    assert "the total" in gate(run(100 * MS), run(200 * MS), 50)


def test_work_done_in_time_that_a_fix_freed_is_no_regression(shop):
    slow, fixed = shop(lock=8000, disk=1000, cpu=1000), shop(disk=5000, cpu=5000)
    assert gate(slow, fixed, 20) == "passed"
    assert "lock stock_lock" in gate(fixed, slow, 20)
    assert "disk" in gate(shop(lock=2000, disk=1000, cpu=9000), shop(lock=1000, disk=9000), 20)


def test_the_flame_graph_shows_what_went_in_blue_and_what_came_in_red(shop):
    svg = diff(shop(lock=3000, cpu=1000), shop(disk=2000, cpu=1000), "--format", "svg").stdout
    frames = svg_frames(svg)
    gone, new, same = (frames[thread, "main"] for thread in ("front", "log", "render"))
    assert (gone.weight, new.weight, same.weight) == (3 * SECOND, 2 * SECOND, SECOND)
    assert gone.tooltip == "main (before 3.0 s, after 0, -100%)"
    assert frames[()].tooltip == "all (before 4.0 s, after 3.0 s, -25%)"

    def redness(frame):
        return int(frame.fill[1:3], 16) - int(frame.fill[5:], 16)

    assert redness(gone) < -100 and redness(new) > 100 and abs(redness(same)) < 5


def test_losses_are_a_warning_since_they_look_like_an_improvement(shop, made):
    after = made()
    after.add("losses", events=9, lost_ns=SECOND, cause="ring full", cure="use a larger ring")
    assert re.search("after: 9 events.*larger ring", diff(shop(lock=900), after.finish()).stderr)


def test_hostile_names_stay_text(tmp_path):
    before = hostile_capture(tmp_path / "\x1b<i>.wallprof")
    after = hostile_capture(tmp_path / "b.wallprof", wait_ns=SECOND)
    grown = [row for row in findings(before, after, "--no-scale") if row["change"] == "grew"]
    assert {row["stack"][0] for row in grown} == set(HOSTILE.values())
    for name in ("text", "json", "svg", "html"):
        text = diff(before, after, "--format", name).stdout
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", text)
    frames = svg_frames(diff(before, after, "--format", "svg").stdout)
    assert {path[1] for path in frames if len(path) > 1} == set(HOSTILE.values())


@pytest.mark.parametrize(
    "args, cause",
    [
        (("--fail-above", "-5"), "not a percentage"),
        (("--fail-above", "nan"), "not a percentage"),
        (("--fail-above", "1,5"), "not a percentage"),
        (("--format", "pprof"), "choose from text, json, svg, html"),
        (("third",), "two capture files"),
    ],
)
def test_a_wrong_command_line_is_a_usage_error(args, cause):
    assert cause in wallprof("diff", "a", "b", *args, status=2).stderr


def test_bad_input_is_named_and_destroys_nothing(shop, tmp_path):
    good, out = shop(lock=100), tmp_path / "out.html"
    out.write_text("earlier")
    assert "out.html" in wallprof("diff", good.path, out, "-o", tmp_path / "x", status=1).stderr
    assert "no time" in diff(good, shop(window_ns=0), "-o", out, status=1).stderr
    assert "overwrite" in diff(good, good, "-o", good.path, status=2).stderr
    assert out.read_text() == "earlier" and changes(good, good) == [("lock", "same", 100, 100)]


def test_a_function_that_cooled_is_the_one_named(made):
    def run(hot):
        capture = made()
        thread = capture.thread("app")
        capture.run(thread, hot, "main;parse")
        for name in "abcdefghijkl":
            capture.run(thread, 20, f"main;{name}")
        return capture.finish()

    (row,) = findings(run(700), run(5))
    assert (row["change"], row["delta_ns"], row["stack"][-1]) == ("shrank", -6950 * MS, "parse")
