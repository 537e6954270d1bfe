"""offcputime, offwaketime, wakeuptime and profile."""

import re
import time

import procfs
import pytest
from bcc import CPUS, Lab, perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import time_under

WAITS = ("short_waits", "medium_waits", "long_wait", "deep_wait", "await_byte")

# The runbook's lines are here as written; those of 30 s are ended by SIGINT.
LINES = [
    "offcputime -df -p PID 30",
    "offcputime -p PID --state 2",
    "offcputime -p PID -K 30",
    "offwaketime -p PID 30",
    "offcputime -f -p PID --state 1",
    "offcputime -fU -p PID -m 100000 -M 400000",
    "offcputime -s -p PID --json",
    "offwaketime -fd -p PID",
    "wakeuptime -p PID",
    "wakeuptime -f -p PID -m 400000",
]


class Waits:
    """One run of the workload, under every tool at once."""

    def __init__(self, lab):
        self.work = lab.work("tool_times", "waits", group=lab.favoured())
        self.tools = {
            line: lab.tool(*line.replace("PID", str(self.work.pid)).split()) for line in LINES
        }
        self.peers = {
            name: lab.peer(name, "-p", self.work.pid) for name in ("offcputime", "wakeuptime")
        }
        stolen_ns = procfs.stolen_ns()
        self.us = {name: ns / 1000 for name, ns in perform(self.work).items()}
        self.stolen_us = (procfs.stolen_ns() - stolen_ns) / 1000
        for tool in (*self.peers.values(), *self.tools.values()):
            tool.stop()

    def about(self, name):
        """The workload's figure also holds what a hypervisor took while it was on a CPU."""
        slack = max(0.05 * self.us[name], 8000)
        stolen = min(self.stolen_us, self.us[name] / 3)
        return pytest.approx(self.us[name] - stolen / 2, abs=slack + stolen / 2)

    def found(self, line):
        stacks = self.tools[line].folded()
        calls = ("nap", "read", "wait_uninterruptibly")
        return {w for w in WAITS if sum(time_under(stacks, w, call) for call in calls) > 20_000}


@pytest.fixture(scope="module")
def waits():
    lab = Lab()
    with lab.exits:
        yield Waits(lab)


def blocks(tool):
    """Each block's lines without their indent, and its value."""
    found = re.findall(r"((?:^    \S.*\n)+) {8}(\d+)\n", tool.out, re.MULTILINE)
    return [([line[4:] for line in text.splitlines()], int(value)) for text, value in found]


def sum_of(tool, text):
    return sum(value for lines, value in blocks(tool) if any(text in line for line in lines))


def test_offcputime_folds_whole_stacks_with_the_times_the_workload_measured(waits):
    stacks = waits.tools["offcputime -df -p PID 30"].folded()
    for name in WAITS:
        assert time_under(stacks, "start_thread", name, "-") == waits.about(name)
    assert time_under(stacks, "reader", "await_byte", "read", "-", "vfs_read") > 0
    assert list(stacks.values()) == sorted(stacks.values())
    # Open at the start and at the end of the trace.
    assert time_under(stacks, "main", "read", "-") > 0


def test_state_2_keeps_only_uninterruptible_waits(waits):
    tool = waits.tools["offcputime -p PID --state 2"]
    assert tool.out.startswith(
        f"Tracing off-CPU time (us) of PID {waits.work.pid} by user + kernel stack"
        "... Hit Ctrl-C to end.\n"
    )
    lines, value = max(blocks(tool), key=lambda block: block[1])
    assert lines.index("kernel_clone") < lines.index("wait_uninterruptibly") < len(lines) - 1
    assert re.fullmatch(r"- {16}tool_times \(\d+\)", lines[-1])
    assert value == waits.about("deep_wait")
    assert not sum_of(tool, "nanosleep") and not sum_of(tool, "pipe_read")


def test_state_1_keeps_only_interruptible_waits(waits):
    assert waits.found("offcputime -f -p PID --state 1") == set(WAITS) - {"deep_wait"}


def test_min_and_max_keep_only_waits_of_that_range(waits):
    line = "offcputime -fU -p PID -m 100000 -M 400000"
    stacks = waits.tools[line].folded()
    # A stall can stretch one of the shorter waits into the range.
    least_us = {"deep_wait": 100_000, "short_waits": 49 * 2000 + 100_000}
    stretched = {name for name, us in least_us.items() if waits.us[name] >= us}
    assert waits.found(line) - stretched == {"medium_waits"}
    assert time_under(stacks, "medium_waits") == waits.about("medium_waits")
    assert not time_under(stacks, "do_nanosleep")


def test_kernel_stacks_alone_have_no_user_frame(waits):
    tool = waits.tools["offcputime -p PID -K 30"]
    assert tool.out.splitlines()[0].endswith("by kernel stack for 30 secs.")
    assert sum_of(tool, "kernel_clone") == waits.about("deep_wait")
    assert not sum_of(tool, "start_thread")


def test_json_has_both_stacks_from_the_root(waits):
    rows = waits.tools["offcputime -s -p PID --json"].only("rows")
    row = [row for row in rows if row["comm"] == "reader"][-1]
    assert row["user_stack"][-2:] == ["await_byte", "read"] and "vfs_read" in row["kernel_stack"]
    assert row["pid"] == waits.work.pid != row["tid"]
    assert row["ns"] / 1000 == waits.about("await_byte")


def test_offwaketime_puts_the_waker_above_the_thread_it_woke(waits):
    tool = waits.tools["offwaketime -p PID 30"]
    lines, value = [block for block in blocks(tool) if "await_byte" in block[0]][-1]
    order = ["send_byte", "vfs_write", "--               --", "vfs_read", "await_byte"]
    assert [line for line in lines if line in order] == order
    assert re.fullmatch(r"waker: {11}writer \d+", lines[0])
    assert re.fullmatch(r"target: {10}reader \d+", lines[-1])
    assert value == waits.about("await_byte")

    stacks = waits.tools["offwaketime -fd -p PID"].folded()
    folded = "reader await_byte - vfs_read -- vfs_write - send_byte writer".split()
    assert time_under(stacks, *folded) == waits.about("await_byte")
    assert time_under(stacks, "long_wait", "--", "[timer]") == waits.about("long_wait")


def test_wakeuptime_sums_by_the_wakers_kernel_stack(waits):
    tool = waits.tools["wakeuptime -p PID"]
    lines, value = [b for b in blocks(tool) if b[0][0] == "target:          reader"][-1]
    assert lines[-1] == "waker:           writer" and value == waits.about("await_byte")
    assert any(re.fullmatch(r"ffff[0-9a-f]{12} vfs_write", line) for line in lines)
    stacks = waits.tools["wakeuptime -f -p PID -m 400000"].folded()
    assert time_under(stacks, "writer", "vfs_write", "reader") == waits.about("await_byte")
    assert time_under(stacks, "[timer]", "tool_times") == waits.about("long_wait")


def test_offcputime_and_wakeuptime_agree_with_libbpf_tools(waits):
    ours, theirs = waits.tools["offcputime -p PID -K 30"], waits.peers["offcputime"]
    for function in ("do_nanosleep", "kernel_clone"):
        assert sum_of(ours, function) == pytest.approx(sum_of(theirs, function), rel=0.05, abs=3000)
    ours, theirs = waits.tools["wakeuptime -p PID"], waits.peers["wakeuptime"]
    # The peer's hook often runs on the woken thread's CPU, so its stack may be an interrupt's.
    woken = [b for b in theirs.out.split("\n\n") if re.search(r"target: +reader\n", b)]
    their_value = max(int(block.split()[-1]) for block in woken)
    (our_value,) = [v for lines, v in blocks(ours) if lines[0].endswith("reader") and v > 100_000]
    assert our_value == pytest.approx(their_value, rel=0.02)


def test_offcputime_includes_queueing_and_state_0_is_only_that(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    tools = [lab.tool("offcputime", "-f", "-t", duel.pid, *f) for f in ([], ["--state", 0])]
    queued = lab.tool("runqlat", "-L", "-p", duel.pid, "--json")
    perform(duel)
    (main,) = [each for each in queued.stop().only("histograms") if each["tid"] == duel.pid]
    everything, preempted = (tool.stop().folded() for tool in tools)
    assert time_under(everything, "compete") > 100_000 and time_under(everything, "nap") > 45_000
    assert time_under(preempted, "compete") == pytest.approx(time_under(everything, "compete"), 0.1)
    # offcputime samples its short waits, and runqlat counts each.
    assert time_under(preempted, "compete") < 1.05 * main["total_ns"] / 1000 + 2000
    assert time_under(preempted, "do_nanosleep") < 5000


def test_profile_samples_in_proportion_to_cpu_time(lab):
    cpu = CPUS[-1]
    work = lab.isolate().work("tool_times", "burn", cpu, group=lab.favoured())
    pid = work.inner_pid
    fine = lab.tool("profile", "-fa", "-F", 499, "-C", cpu)
    runbook = [lab.tool("profile", *line) for line in (["-U"], ["-p", pid])]
    idle = lab.tool("profile", "-IA", "--json")
    perform(work)

    stacks = fine.stop().folded()
    three, one = (time_under(stacks, "main", name, "burn") for name in ("three_parts", "one_part"))
    # The sampling clock also runs while a hypervisor has the CPU, and the workload's does not.
    assert 0.8 * 150 <= three <= 2 * 150 and 0.6 <= three / (three + one) <= 0.9
    for tool, subject in zip(runbook, ("all threads by user", f"PID {pid} by user + kernel")):
        assert tool.stop().out.startswith(f"Sampling at 49 Hertz of {subject} stack... ")
        assert 14 <= sum_of(tool, f"-                tool_times ({pid})") <= 40
    rows = idle.stop().only("rows")
    assert all(row["comm"].startswith("swapper/") == (row["pid"] == 0) for row in rows)


def test_a_duration_ends_the_run(lab):
    work = lab.isolate().work("tool_times", "repeat", "nap")
    start = time.monotonic()
    profile = lab.tool("profile", 2)
    offcputime = lab.tool("offcputime", "-f", "-p", work.inner_pid, 1)
    assert list(offcputime.wait().folded().values()) == [1_000_000]
    assert profile.wait().out.splitlines()[0].endswith(" for 2 secs.")
    assert time.monotonic() - start >= 2
