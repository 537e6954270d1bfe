"""`wallprof diff` tells a change from noise, and from what one side did not measure."""

import itertools
import json
import re

import pytest
from diff_captures import add_request, noisy_service, run_steadily, steadily
from export_readers import svg_frames
from harness import MS, SECOND, wallprof
from synthetic import EVENT_GOROUTINE, RUNNABLE, Synthetic

pytestmark = pytest.mark.clockless

GREY = "#e8e8ea"
PEER = ("main;ask", "10.0.0.7:5432")


@pytest.fixture
def made(tmp_path):
    numbers = itertools.count()
    return lambda **options: Synthetic(tmp_path / f"{next(numbers)}.wallprof", **options)


def diff(before, after, *args, **options):
    return wallprof("diff", before.path, after.path, *args, **options).stdout


def report(before, after, *args):
    return json.loads(diff(before, after, "--format", "json", *args))


def changes(before, after, *args):
    return {row["kind"]: row["change"] for row in report(before, after, *args)["findings"]}


def frames(before, after):
    return svg_frames(diff(before, after, "--format", "svg"))


def asking(capture, total_ms, **how):
    steadily(capture.reply, "ask", total_ms * MS, *PEER, **how)
    return capture


def test_unchanged_runs_differ_only_by_noise_and_a_doubled_wait_is_always_called(tmp_path):
    false_calls = 0
    for pair in range(20):
        first, second, doubled = (
            noisy_service(tmp_path / f"{pair}-{run}.wallprof", 3 * pair + run, reply_ms)
            for run, reply_ms in enumerate((30, 30, 60))
        )
        verdicts = re.findall(r'"change": "(.*?)"', diff(first, second, "--format", "json"))
        fills = {frame.fill for frame in frames(first, second).values()}
        false_calls += set(verdicts) != {"same"} or fills != {GREY}

        found = report(second, doubled)
        (row,) = [row for row in found["findings"] if row["kind"] == "network"]
        assert "grew" in (row["change"], row["typical_wait"]["change"])
        assert found["requests"]["percentiles"]["p50"]["change"] == "grew"
    assert false_calls <= 1


def test_the_same_totals_are_a_change_if_steady_and_noise_if_they_come_in_spells(made):
    def spells(count):
        capture = made()
        thread = capture.thread("ask")
        for turn in range(count):
            capture.reply(thread, 10 * MS, *PEER, start_ns=turn * 11 * MS)
        return capture.finish()

    steady = [asking(made(), 10 * count, waits=count).finish() for count in (200, 300)]
    (even,) = report(*steady)["findings"]
    (uneven,) = report(spells(200), spells(300))["findings"]
    assert even["delta_ns"] == uneven["delta_ns"] == SECOND
    assert (even["change"], uneven["change"]) == ("grew", "same")
    assert even["before_spread_ns"] < 10 * MS < 500 * MS < uneven["before_spread_ns"]


def test_one_stall_is_unclear_but_a_hang_is_a_change(made):
    def stalled(length_ns, **more):
        capture = asking(made(), 1000)
        capture.lock(capture.thread("front"), length_ns, "main;take", "big_lock", **more)
        return capture.finish()

    calm, once = asking(made(), 1000).finish(), stalled(SECOND)
    assert changes(calm, once)["lock"] == "same"
    text = diff(calm, once, "--fail-above", 10)
    assert re.search(r"\nunclear +0 +1.0 s .*big_lock.*record for longer", text)
    assert "no regression above 10%; 1 unclear" in text
    assert changes(calm, stalled(8 * SECOND, start_ns=2 * SECOND, flags=2))["lock"] == "new"


def test_waits_that_doubled_in_a_thread_that_always_waits_are_slower(made):
    before, after = (asking(made(), 9600, waits=waits).finish() for waits in (160, 80))
    assert re.search(r"\nslower .* typical wait 60 ms -> 120 ms", diff(before, after))
    assert "<b>faster</b> -50%" in diff(after, before, "--format", "html")


def test_the_run_queue_is_a_change_only_where_it_takes_much_of_the_time(made):
    def queued(queue_ms, busy_threads):
        capture = made()
        steadily(capture.wait, "work", queue_ms * MS, "main", state=RUNNABLE)
        for _ in range(busy_threads):
            asking(capture, 9000)
        return capture.finish()

    assert changes(queued(200, 3), queued(2000, 3))["runqueue"] == "same"
    assert changes(queued(200, 0), queued(5000, 0))["runqueue"] == "grew"


def test_time_that_was_lost_is_not_taken_for_a_fix(made):
    before, after = asking(made(), 3000).finish(), asking(made(), 1000)
    after.add("losses", events=9, lost_ns=2 * SECOND, cause="ring full", cure="a larger ring")
    assert changes(before, after.finish()) == {"network": "same"}


def test_a_frame_has_a_colour_only_if_its_words_say_that_it_changed(made):
    def run(reply_ms, samples):
        capture = asking(made(), reply_ms)
        run_steadily(capture, capture.thread("work"), samples, "main;render")
        return capture.finish()

    before, after = run(1000, 60), run(3000, 38)
    assert changes(before, after) == {"network": "grew", "cpu": "same"}
    drawn = frames(before, after)
    assert drawn["work", "main"].fill == GREY != drawn["ask", "main"].fill
    assert all((one.fill == GREY) == one.tooltip.endswith("same)") for one in drawn.values())


def serving(capture, latency_ms, stalled=0):
    """500 requests, and some more that one stall holds up."""
    thread = capture.thread("front")
    for turn in range(500):
        add_request(capture, thread, turn * 20 * MS, latency_ms * MS + turn % 7 * 1000)
    for _ in range(stalled):
        add_request(capture, capture.thread("front"), 3 * SECOND, 400 * MS)
    return capture.finish()


def test_percentiles_change_with_the_requests_and_not_with_one_stall(made):
    def verdicts(before, after):
        return {row["change"] for row in report(before, after)["requests"]["percentiles"].values()}

    assert verdicts(serving(made(), 11), serving(made(), 1)) == {"shrank"}
    calm, stalled = serving(made(), 5), serving(made(), 5, stalled=30)
    assert verdicts(calm, stalled) == {"same"}
    assert re.search(r"\np99 +5.0 ms +400 ms +unclear", diff(calm, stalled))


def test_requests_that_one_side_did_not_time_are_not_measured(made):
    timed, untimed = serving(made(), 5), asking(made(), 1000).finish()
    assert set(report(timed, untimed)["requests"]["after"].values()) == {None}
    text, page = diff(timed, untimed), diff(timed, untimed, "--format", "html")
    assert re.search(r"\nrequests +500 +not measured\n", text)
    assert re.search(r"\np99 +5.0 ms +not measured *\n", text)
    assert "500 &rarr; not measured" in page and "5.0 ms &rarr; not measured" in page


def test_requests_to_different_functions_are_not_compared(made):
    before, after = made(), made()
    before.db.execute("UPDATE infos SET request = 'handle'")
    after.db.execute("UPDATE infos SET request = 'parse'")
    before, after = serving(before, 11), serving(after, 1)
    assert report(before, after)["requests"]["percentiles"]["p50"]["change"] == "not measured"
    assert "timed different requests" in diff(before, after)


@pytest.mark.parametrize("lacking", ["on-CPU stacks", "goroutines", "the threads that -t left out"])
def test_what_one_side_could_not_see_is_not_measured(made, lacking):
    full = asking(made(), 1000)
    partial = asking(made(target="tid 100" if "-t" in lacking else "pid 100"), 1000)
    if lacking == "on-CPU stacks":
        run_steadily(full, full.thread("work"), 500, "main;render")
        partial.db.execute("UPDATE infos SET cpu_period_ns = 0")
    elif lacking == "goroutines":
        more = {"call": "sync.Mutex.Lock", "flags": EVENT_GOROUTINE, "goroutine": 7}
        steadily(full.wait, "work", 5 * SECOND, "main.handle;sync.(*Mutex).Lock", **more)
    else:
        steadily(full.lock, "work", 5 * SECOND, "main;take", "big_lock")
    full, partial = full.finish(), partial.finish()

    found = report(full, partial)
    row = found["findings"][0]
    assert (row["change"], row["before_ns"], row["after_ns"]) == ("not measured", 5 * SECOND, None)
    assert (found["total"]["change"], found["total"]["before_ns"]) == ("same", SECOND)
    assert {frame.fill for frame in frames(full, partial).values()} == {GREY}
    for form in ("text", "svg", "html"):
        assert f"after, so not compared: {lacking}" in diff(full, partial, "--format", form)
    diff(partial, full, "--fail-above", 0)


def test_a_tid_that_only_one_side_has_is_no_fix_and_passes_no_gate(made):
    before, after = asking(made(), 3000).finish(), made()
    after.thread("ask", pid=200)
    after = after.finish()
    assert changes(before, after, "--thread", 100) == {"network": "not measured"}
    assert "nothing to compare" in diff(before, after, "--thread=100", "--fail-above=5", status=1)


def test_commands_that_ran_to_their_end_are_compared_whole(made):
    def job(wait_ns):
        capture = made(window_ns=2 * SECOND + wait_ns, target="command make")
        thread = capture.thread("make")
        capture.run(thread, 200, "main;compile")
        capture.reply(thread, wait_ns, *PEER)
        capture.db.execute("UPDATE infos SET window_ns = window_ns + 1000000")
        return capture.finish()

    slow, fast = job(6 * SECOND), job(3 * SECOND)
    assert changes(slow, fast) == {"network": "shrank", "cpu": "same"}
    assert report(slow, fast)["before"]["scale"] == 1
    assert report(slow, fast, "--scale")["before"]["scale"] == pytest.approx(5 / 8, rel=0.001)
