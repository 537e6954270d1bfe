"""A time namespace shifts wallprof's clocks, but not those of the kernel's events."""

import time

import pytest
from agents import Agent
from bcc import perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS, time_under, workload
from recorder_checks import info, ledgers, run_through

pytestmark = pytest.mark.patient


@pytest.fixture(name="shifted", params=[5000, -20], ids=["ahead", "behind"])
def shifted_fixture(request):
    return ("unshare", "--time", f"--monotonic={request.param}", f"--boottime={request.param}")


def test_a_recording_is_the_same_as_outside(spawn, record, shifted):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    before_ns = time.time_ns()
    truth, capture = run_through(target, record("-p", target.pid, prefix=shifted))
    window = info(capture)

    assert before_ns < window["start_unix_ns"] < time.time_ns() - window["window_ns"]
    assert max(thread["wall_ns"] for thread in ledgers(capture)) >= truth["slept_ns"]
    assert 150 * MS <= time_under(capture.folded("--kind", "offcpu"), "nap") <= truth["slept_ns"]


def test_an_event_has_its_true_time(lab, shifted):
    group = lab.cgroup()
    work = lab.work("tool_events", "execveat", group=group)
    tool = lab.tool("execsnoop", "--json", "--cgroup", group.path, prefix=shifted)
    before_ns = time.time_ns()
    perform(work)
    after_ns = time.time_ns()

    assert before_ns < tool.stop().objects()[0]["time_unix_ns"] < after_ns


def test_the_agent_counts_all_the_time_that_it_recorded(spawn, shifted):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    with Agent("-p", target.pid, "--interval", "200ms", prefix=shifted) as agent:
        metrics = agent.metrics_when(lambda m: m.total("wallprof_recorded_seconds_total") > 0.3)
        later = agent.settled()

    recorded = metrics.total("wallprof_recorded_seconds_total")
    blocked = later.total("process_offcpu_seconds_total")
    assert 0.9 * recorded < blocked
