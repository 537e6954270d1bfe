"""The BCC tools on a whole machine, and beside the peers that need kprobes or an older kernel."""

import os
import re

import procfs
import pytest
from bcc import CPUS, perform
from bcc_fixtures import lab_fixture  # noqa: F401

pytestmark = pytest.mark.skipif(not procfs.EMULATED, reason="only a guest may be traced whole")


def scheduler_group(lab):
    """Of ordinary weight, so that the kernel's own threads are not kept waiting in the queue."""
    group = lab.cgroup()
    if group.version == 2:
        group.enable_controller()
    return group


def commonest(tool):
    buckets = tool.stop().buckets()
    return max((length for length in buckets if length), key=buckets.get)


@pytest.mark.parametrize(
    "line",
    [
        "runqlat -P --cgroup GROUP",
        "runqslower -P --cgroup GROUP",
        "cpudist -I",
        "runqlen --cgroup GROUP",
        "hardirqs --cgroup GROUP",
        "softirqs",
        "syscount -LP -e 2",
        "filetop -d /tmp",
        "execsnoop -x",
        "exitsnoop",
        "killsnoop -s 9",
        "threadsnoop",
    ],
)
def test_this_kernels_verifier_accepts(lab, line):
    """A flag decides which code is left for the verifier to see."""
    tool = lab.tool(*line.replace("GROUP", str(lab.cgroup().path)).split())
    assert tool.stop().out


def test_runqlen_counts_all_cgroups_together(lab):
    """The test itself keeps off the spinners' CPU, where it would be one more in the queue."""
    lab.exits.callback(os.sched_setaffinity, 0, CPUS)
    os.sched_setaffinity(0, CPUS[:1])
    for _ in range(4):
        work = lab.work("tool_times", "spin", 1, group=scheduler_group(lab), cpus=CPUS[-1:])
        perform(work)
    assert commonest(lab.tool("runqlen", 1, 1).wait()) == 3


def test_runqlen_agrees_with_libbpf_tools(lab):
    perform(lab.work("tool_times", "spin", 4, cpus=CPUS[-1:]))
    theirs = lab.peer("runqlen")
    ours = lab.tool("runqlen", 1, 1).wait()
    assert commonest(ours) == commonest(theirs) == 3


def test_filetop_agrees_with_libbpf_tools_on_writes(lab, tmp_path):
    """The peer counts bytes asked for, and so differs on short reads."""
    for name in ("one/same", "two/same", "vector"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("0123456789")
    work = lab.work("tool_events", "files", tmp_path)
    tools = [run("filetop", "-C", "-p", work.pid, 1000) for run in (lab.tool, lab.peer)]
    perform(work)
    ours, theirs = ({row[-1]: row for row in tool.stop().table("TID")} for tool in tools)
    assert ours["written"] == theirs["written"]


def test_triage_judges_a_whole_machine(lab):
    perform(lab.work("tool_times", "spin", 3 * len(CPUS), group=lab.cgroup()))
    (report,) = lab.tool("triage", "-d", 2, "--json", group=lab.favoured()).wait().objects()
    assert (report["scope"], report["verdict"]) == ("this machine", "saturated")
    assert report["run_queue"]["longest"] >= 2
    # Every part must run. Some kernels now and then run no hook for a switch, which is counted.
    for remark in report["missing"]:
        assert re.fullmatch(r".*: (1 event was|[2-5] events were) lost", remark)
