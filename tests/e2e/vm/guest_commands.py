"""One short test of each BPF program, for the guests, where loading one takes seconds."""

import json
import os
import re
import sys
import time

import pytest
from agents import Agent
from bcc import CPUS, perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import ROOT, time_under, wallprof, workload
from probing import Tracing, play
from procfs import wait_until

# A command's flags, the workload that it watches in a cgroup, and what it must then print.
TOOLS = {
    "cpudist": ("-OL", "tool_times duel", r"tid = \d+ tool_times\n.*usecs[^*]*\*"),
    "execsnoop": ("", "tool_events execveat", r"\ntrue +\d+ +PID +0 \S+ by execveat\n"),
    "exitsnoop": ("", "tool_events exits", r"\nfailed +\d+ +PID .* code 3\nkilled .* signal 9"),
    "filetop": ("99", "tool_events files TMP", r"\nPID +tool_events +0 +50 +0 +100 +R written\n"),
    "killsnoop": ("", "tool_events signals", r" PID +tool_events +42 +\d+ +0\n"),
    "offcputime": ("-f", "tool_times waits", r";long_wait;nap;.*;schedule\S* \d{6,}\n"),
    "offwaketime": ("-f", "tool_times waits", r";await_byte;read;.*;--;.*;write;.*send_byte;"),
    "profile": ("-f", f"tool_times burn {CPUS[-1]}", r";main;.*;three_parts;burn \d+\n"),
    "runqlat": ("-L", "tool_times duel", r"tid = \d+ spinner\n.*usecs[^*]*\*"),
    "runqslower": ("-P 500", "tool_times duel", r" tool_times +PID +\d+ spinner "),
    "syscount": ("", "tool_events calls", r"\ngetppid +5000\nchdir +300\n"),
    "wakeuptime": ("-f", "tool_times waits", r"(?m)^writer;.*pipe_write;.*;reader \d{5,}$"),
}


@pytest.mark.parametrize("name", TOOLS)
def test_tool_sees_its_workload(lab, tmp_path, name):
    flags, scene, wanted = TOOLS[name]
    for file in ("one/same", "two/same", "vector"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text("0123456789")
    group = lab.favoured()
    work = lab.work(*(word.replace("TMP", str(tmp_path)) for word in scene.split()), group=group)
    tool = lab.tool(name, "--cgroup", group.path, *flags.split())
    perform(work)

    assert re.search(wanted.replace("PID", str(work.pid)), tool.stop().out), tool.out + tool.err


PROBING_TOOLS = {
    "dbslower": ("postgres -p PID -m 10", r"( PID +[\d.]+ SELECT pretend\n.*){3}"),
    "dbstat": ("mysql -p PID --json", r'"count": ?3,'),
    "funclatency": ("-p PID pgstat_report_activity", r"count: 6\n"),
    "mysqld_qslower": ("PID 10", r"( PID +[\d.]+ SELECT pretend\n.*){3}"),
}


@pytest.mark.parametrize("name", PROBING_TOOLS)
def test_tool_times_calls(lab, name):
    work = lab.work("pretend_database", "serve")
    arguments, wanted = (text.replace("PID", str(work.pid)) for text in PROBING_TOOLS[name])
    tool = lab.tool(name, *arguments.split())
    perform(work)

    assert re.search(wanted, tool.stop().out), tool.out + tool.err


def test_request_between_usdt_probes_has_its_stacks(spawn, record):
    target = spawn(workload("timed_calls")).ready()
    recording = record("-p", target.pid, "--request", "usdt:shop:order__start,order__done")
    assert play(target, "usdt", 10)["semaphore"] == 1
    capture = recording.stop()

    assert capture.json()["requests"]["count"] == 10
    assert time_under(capture.folded(), "play_usdt") > 0


def test_locks_counts_waits_and_holds(lab):
    work = lab.start(workload("lock_kinds")).ready()
    tool = Tracing("locks", "-p", work.pid, "--hold", "--format", "json")
    lab.exits.callback(tool.kill)
    work.go()
    work.figures()
    locks = {lock["name"]: lock for lock in json.loads(tool.stop())["locks"]}

    assert locks["plain_lock"]["count"] > 0 and locks["plain_lock"]["hold"]["count"] == 10


@pytest.mark.parametrize("name", ["hardirqs", "softirqs"])
def test_tool_sees_interrupts(lab, name):
    tool = lab.isolate().tool(name, "--json", 0.1)

    def has_counted():
        # A guest's files come through a device, whose interrupts this causes.
        assert not os.path.exists(workload(f"missing-{time.monotonic_ns()}"))
        return re.search(r'"count": ?[1-9]', tool.out)

    wait_until(has_counted, "an interrupt")


def test_agent_counts_the_waits_of_a_cgroup(lab):
    group = lab.cgroup()
    work = lab.work("tool_times", "waits", group=group)
    with Agent("--cgroup", group.path, "--interval", 1, "--keep", 0) as agent:
        slept = perform(work)["long_wait"] / 1e9
        metrics = agent.settled()
        agent.stop()

    assert metrics.total("process_offcpu_seconds_total", reason="sleep") >= 0.9 * slept


def test_top_names_a_contended_lock(contended):
    tables = wallprof("top", "-p", contended.pid, "--no-sockets", "--interval", 1, "-d", 2).stdout

    assert re.search(r"(?m)^!lock_faults .* (lock stock_lock|runqueue)", tables), tables


def test_python_frames_are_read_in_the_kernel(spawn, record):
    target = spawn(sys.executable, ROOT / "tests/workloads/python/waits.py", "alternate").ready()
    recording = record("-p", target.pid)
    target.go()
    slept_ns = target.figures()["first_ns"]

    assert 0.5 * slept_ns < time_under(recording.stop().folded(), "alternate", "first_nap")


def test_go_stacks_cross_from_c_to_the_goroutine(spawn, record):
    target = spawn(workload("calls_c")).ready()
    stacks = record("-p", target.pid, "-d", 1).wait().folded()

    for caller in ("main.napOften", "main.napForGood"):
        assert time_under(stacks, "runtime.goexit", caller, "runtime.cgocall", "usleep") > 0
