"""runqlat, cpudist, runqslower, runqlen, hardirqs and softirqs."""

import re
import time
from pathlib import Path

import pytest
from bcc import CPUS, perform, status_field
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS
from procfs import wait_until


def scheduler_counts(pid):
    """The kernel's own figures for the main thread: time run, time queued, and switches."""
    running, queued, _ = map(int, Path(f"/proc/{pid}/schedstat").read_text().split())
    kinds = ("voluntary", "nonvoluntary")
    return running, queued, sum(int(status_field(pid, f"{k}_ctxt_switches")[0]) for k in kinds)


def fight(duel):
    before = scheduler_counts(duel.pid)
    elapsed = perform(duel)["elapsed"]
    return (*(b - a for a, b in zip(before, scheduler_counts(duel.pid))), elapsed)


def section(tool, key, value):
    (found,) = [each for each in tool.only("histograms") if each[key] == value]
    return found


def lost(tool):
    """Some kernels now and then run no hook for a switch. The tools count those."""
    return sum(report["lost"] for report in tool.objects())


def assert_histograms_agree(ours, theirs):
    """The tools' hooks run one after another, which blurs the shortest times and the edges."""
    slack = 3 + 0.05 * sum(ours.values())
    assert sum(ours.values()) > 20

    def below(buckets, limit):
        return sum(count for low, count in buckets.items() if low < limit)

    for limit in (2**power for power in range(8, 32)):
        assert below(ours, limit // 2) - slack <= below(theirs, limit)
        assert below(theirs, limit) <= below(ours, limit * 2) + slack


def test_runqlat_counts_every_turn_and_the_time_the_kernel_says_was_queued(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    tool = lab.tool("runqlat", "-L", "-p", duel.pid, "--json")
    _, queued, switches, _ = fight(duel)
    main = section(tool.stop(), "tid", duel.pid)
    assert switches - lost(tool) <= main["count"] <= switches and main["count"] > 0.8 * switches
    assert main["count"] == sum(bucket["count"] for bucket in main["buckets"])
    assert main["total_ns"] == pytest.approx(queued, rel=0.1, abs=(5 + 20 * lost(tool)) * MS)
    assert queued > 50 * MS
    assert section(tool, "comm", "spinner")["count"] > 0


def test_cpudist_splits_a_threads_time_into_on_and_off(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    tools = [lab.tool("cpudist", *flags, "-p", duel.pid, "--json") for flags in (["-L"], ["-LO"])]
    start_ns = time.monotonic_ns()
    running, _, switches, elapsed = fight(duel)
    outer_ns = time.monotonic_ns() - start_ns
    on, off = (section(tool.stop(), "tid", duel.pid) for tool in tools)
    # The first time off the CPU began before the trace did.
    assert switches - lost(tools[0]) <= on["count"] <= switches
    assert switches - lost(tools[1]) <= off["count"] + 1 <= switches
    assert on["total_ns"] > 0.75 * running and off["total_ns"] > 100 * MS
    slack = (1 + 20 * (lost(tools[0]) + lost(tools[1]))) * MS
    assert elapsed - slack <= on["total_ns"] + off["total_ns"] <= outer_ns + MS


def test_runqslower_lists_the_long_waits_and_who_had_the_cpu(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    slow = lab.tool("runqslower", "-t", duel.pid, "--json", 1024)
    text = lab.tool("runqslower", "-P", "-t", duel.pid, 1024)
    _, queued, _, _ = fight(duel)
    waits = [line for line in slow.stop().objects() if "lost" not in line]
    assert {wait["tid"] for wait in waits} == {duel.pid}
    assert min(wait["latency_ns"] for wait in waits) > 1_024_000
    assert 0.6 * queued < sum(wait["latency_ns"] for wait in waits) < 1.1 * queued
    assert sum(wait["previous_comm"] == "spinner" for wait in waits) > len(waits) / 2
    assert text.stop().out.splitlines()[:2] == [
        "Tracing run queue latency higher than 1024 us",
        "TIME     COMM             TID           LAT(us) PREV COMM        PREV TID",
    ]


def test_scheduler_tools_agree_with_libbpf_tools(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    lines = [["runqlat"], ["cpudist"], ["cpudist", "-O"], ["runqslower", 1500]]
    pairs = [[run(*line, "-p", duel.pid) for run in (lab.tool, lab.peer)] for line in lines]
    perform(duel)
    queued, on_cpu, off_cpu = ([tool.stop().buckets() for tool in pair] for pair in pairs[:3])
    assert_histograms_agree(*queued)
    assert_histograms_agree(*off_cpu)
    # The peer leaves out a stretch on the CPU that ends in a sleep: here, the short ones.
    assert_histograms_agree(*({low: n for low, n in each.items() if low >= 512} for each in on_cpu))
    ours, theirs = (sum(int(row[-1]) for row in tool.stop().table("TIME")) for tool in pairs[3])
    assert ours == pytest.approx(theirs, rel=0.15) and ours > 50_000


def test_runqlat_has_no_idle_task_and_cpudist_only_on_request(lab):
    napper = lab.isolate().work("tool_times", "repeat", "nap")
    lines = (["runqlat", "-P"], ["cpudist", "-P"], ["runqlat", "--pidnss"], ["cpudist", "-PI"])
    tools = [lab.tool(*line, "--json") for line in lines]
    perform(napper)
    for tool in tools:
        tool.stop()
    for tool in tools[:2]:
        pids = {each["pid"] for each in tool.only("histograms")}
        assert napper.inner_pid in pids and 0 not in pids
    namespace = Path(f"/proc/{napper.pid}/ns/pid").stat().st_ino
    assert [each["pidns"] for each in tools[2].only("histograms")] == [namespace]
    # A busy machine may never be idle.
    for each in tools[3].only("histograms"):
        assert (each["pid"] == 0) == each["comm"].startswith("swapper/")


@pytest.mark.parametrize("version", [1, 2])
def test_cgroup_follows_tasks_that_move_in_and_out(lab, version):
    try:
        top = lab.cgroup(version=version)
    except LookupError:
        top = lab.cgroup()
    inner, elsewhere = lab.cgroup(parent=top), lab.cgroup(version=top.version)
    leaver, joiner = (lab.work("tool_times", "repeat", "nap", group=g) for g in (inner, elsewhere))
    tool = lab.tool("runqlat", "-P", "--json", "--cgroup", top.path)
    elsewhere.add(leaver.pid)
    inner.add(joiner.pid)
    perform(leaver)
    perform(joiner)
    assert [each["pid"] for each in tool.stop().only("histograms")] == [joiner.pid]


def test_intervals_add_up_to_the_whole_and_a_count_ends_the_run(lab):
    duel = lab.work("tool_times", "duel", group=lab.favoured())
    tool = lab.tool("runqlat", "-L", "-p", duel.pid, "--json", 0.03)
    _, _, switches, _ = fight(duel)
    wait_until(lambda: tool.out.count("\n") >= 2, "two reports")
    parts = [each for report in tool.stop().objects() for each in report["histograms"]]
    turns = sum(each["count"] for each in parts if each["tid"] == duel.pid)
    assert switches - lost(tool) <= turns <= switches
    counted = lab.tool("cpudist", "-T", "-p", duel.pid, 0.02, 3).wait()
    assert len(re.findall(r"^\d\d:\d\d:\d\d$", counted.out, re.MULTILINE)) == 3


def test_runqlen_says_3_for_four_spinners_each_in_its_own_cgroup(lab):
    top, cpu = lab.favoured(), CPUS[-1]
    for _ in range(4):
        own = lab.favoured(parent=top)
        perform(lab.work("tool_times", "spin", 1, group=own, cpus=[cpu]))
    reader = {"group": lab.favoured()}
    lengths = lab.tool("runqlen", "-C", "--json", "--cgroup", top.path, 0.5, 1, **reader)
    occupancy = lab.tool("runqlen", "-CO", "--cgroup", top.path, 0.2, 1, **reader)
    buckets = section(lengths.wait(), "cpu", cpu)["buckets"]
    assert max(buckets, key=lambda bucket: bucket["count"])["low"] == 3
    assert {bucket["low"] for bucket in buckets} <= {3, 4}  # 4 while another task has the CPU
    assert f"runqocc, CPU {cpu:<3} 100.00%" in occupancy.wait().out


def interrupt_counts(name):
    """By the last word of each line of /proc/interrupts, or the first of /proc/softirqs."""
    counts = {}
    header, *lines = (line.split() for line in Path("/proc", name).read_text().splitlines())
    for words in lines:
        if name == "softirqs" or words[0][0].isdigit():
            key = words[0][:-1].lower() if name == "softirqs" else words[-1]
            counts[key] = counts.get(key, 0) + sum(map(int, words[1:1 + len(header)]))
    return counts


@pytest.mark.parametrize("kind, file", [("hardirq", "interrupts"), ("softirq", "softirqs")])
def test_interrupt_counts_agree_with_proc_and_libbpf_tools(lab, tmp_path, kind, file):
    """Interrupts are the machine's, and say nothing about any process."""
    work = lab.isolate().work("tool_events", "interrupts", tmp_path / "synced")
    outer_start = interrupt_counts(file)
    tool, peer = lab.tool(kind + "s", "--json"), lab.peer(kind + "s", "-d")
    text = lab.tool(kind + "s", "-C")
    inner_start = interrupt_counts(file)
    perform(work)
    inner_end = interrupt_counts(file)
    for each in (text, peer, tool):
        each.stop()
    outer_end = interrupt_counts(file)

    counts = {row[kind]: row["count"] for row in tool.only("rows")}
    name = "net_rx"
    if kind == "hardirq":
        name = max(inner_end, key=lambda name: inner_end[name] - inner_start[name])
    # Some kernels run no hook while certain tasks have the CPU.
    least = 0.8 * (inner_end[name] - inner_start[name])
    assert 10 <= least <= counts[name] <= outer_end[name] - outer_start[name]
    assert least <= int(dict(text.table(kind.upper()))[name]) <= counts[name]
    theirs = re.search(rf"{kind} = {re.escape(name)}\n((?: .*\n)+)", peer.out)[1]
    assert least <= sum(map(int, re.findall(r": (\d+)", theirs))) <= counts[name]
