"""
triage on planted troubles. Each is in a cgroup that gets the CPUs whenever it wants them, so that
the verdict does not depend on what else the machine is doing. tests/unit/triage/test_triage.c has
the rules that judge a whole machine, and interrupt load.
"""

import os
import signal
import time

import pytest
from bcc import CPUS, perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS
from procfs import schedstat, status, wait_until

NO_RIGHTS = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


class Scene:
    def __init__(self, lab):
        self.lab, self.group, self.judges = lab, lab.favoured(), lab.favoured()

    def plant(self, *mode, **options):
        work = self.lab.work("tool_times", *mode, group=self.group, **options)
        perform(work)
        return work.pid

    def start(self, *flags, **options):
        arguments = ("triage", "-d", 1, "--cgroup", self.group.path, *flags)
        return self.lab.tool(*arguments, group=self.judges, **options)

    def judge(self, verdict, without_bpf=True):
        """The traced report; /proc alone must come to the same verdict."""
        traced = self.start("--format", "json")
        if without_bpf:
            (plain,) = self.start("--json", prefix=NO_RIGHTS).wait().objects()
            assert plain["verdict"] == verdict, plain
            assert "permission denied" in plain["missing"][0] and not plain["syscalls"]
        (report,) = traced.wait().objects()
        assert report["verdict"] == verdict, report
        assert report["evidence"] and report["next"].startswith("wallprof ")
        return report


@pytest.fixture
def scene(lab):
    return Scene(lab)


def test_more_spinners_than_cpus_saturate(scene):
    workers = 3 * len(CPUS)
    command = ("stress-ng", "--quiet", "--cpu", workers, "--cpu-method", "int64", "--timeout", 120)
    scene.lab.start(*command, group=scene.group)

    def is_under_way(pid):
        """A worker that has only just been forked may yet sleep, as for a page of its program."""
        return status(pid)["State"][0] == "R" and schedstat(pid)[pid].running_ns > 50 * MS

    wait_until(lambda: sum(map(is_under_way, scene.group.pids())) == workers, "the workers spin")
    report = scene.judge("saturated")
    assert report["run_queue"]["longest"] >= 2 and report["run_queue"]["p99_ns"] > 1_000_000
    assert report["run_queue"]["mean_length"] == pytest.approx(2 * len(CPUS), rel=0.35)
    assert report["processes"][0]["comm"].startswith("stress-ng")


def test_one_spinner_is_a_hot_core(scene):
    scene.judges = None  # so that they take next to nothing from the spinner
    pid = scene.plant("spin", 1)
    report = scene.judge("hot_core")
    assert f"of pid {pid}" in report["evidence"][0] and "profile -L" in report["next"]
    assert report["stacks"][0]["stack"][-1] == "spin" and report["stacks"][0]["share"] > 0.8


def test_spinners_confined_to_one_cpu_are_pinned(scene):
    scene.plant("spin", 3, cpus=CPUS[-1:])
    assert f"only on CPU {CPUS[-1]}," in scene.judge("hot_core")["evidence"][0]


def test_the_queueing_of_a_process_that_exits_meanwhile_counts(scene):
    pid = scene.plant("spin", 4, cpus=CPUS[-1:])
    tool = scene.start("--json")
    time.sleep(0.5)
    os.kill(pid, signal.SIGKILL)
    (report,) = tool.wait().objects()
    assert report["total"]["queued"] > 0.3


def test_a_quota_above_the_process_throttles_and_is_not_saturation(scene):
    limited = scene.group
    limited.set_quota(10_000, 50_000)
    scene.group = scene.lab.cgroup(parent=limited)
    scene.plant("spin", 3)
    (cgroup,) = scene.judge("throttled")["throttled"]
    assert (cgroup["cgroup"], cgroup["quota"]) == (limited.name, 0.2)


def test_a_loop_of_calls_is_a_storm(scene):
    pid = scene.plant("repeat", "syscall")
    report = scene.judge("syscall_storm")
    assert report["syscalls"][0]["name"] == "getppid" and f"-p {pid}" in report["next"]


def test_short_lived_processes_are_summed_under_the_first_that_lasts(scene):
    loop = "echo ready; while :; do (/bin/true; /bin/true); done"
    shell = scene.lab.start("sh", "-c", loop, group=scene.group, cpus=CPUS[-1:]).ready()
    top = scene.judge("short_lived")["processes"][0]
    assert top["pid"] == shell.pid and top["short_lived"] > top["user"] + top["system"]
    assert top["short_lived_per_s"] > 20 and top["short_lived_comm"] in ("true", "sh")


@pytest.mark.parametrize(
    "what, verdict, tool",
    [("thread", "short_lived", "threadsnoop"), ("signal", "syscall_storm", "killsnoop")],
)
def test_thread_and_signal_storms_name_their_source(scene, what, verdict, tool):
    pid = scene.plant("repeat", what, cpus=CPUS[-1:])
    report = scene.judge(verdict, without_bpf=False)
    assert report["next"] == f"wallprof {tool} -p {pid}"
    assert report["processes"][0][f"{what}s_per_s"] > 1000


@pytest.mark.parametrize("what, key", [("vfork", "uninterruptible"), ("lock", "on_mutex")])
def test_stuck_threads_are_waiting_rather_than_computing(scene, what, key):
    pid = scene.plant("repeat", what)
    report = scene.judge("waiting", without_bpf=what == "vfork")
    assert report["next"] == f"wallprof -p {pid} -d 10"
    assert report["total"][key] == pytest.approx(1, abs=0.2)


def test_a_light_load_is_healthy_and_the_text_ends_in_the_verdict(scene):
    scene.plant("repeat", "nap")
    text = scene.start()
    scene.judge("healthy")
    lines = text.wait().out.splitlines()
    assert "Verdict: healthy" in lines[-5:] and lines[-1].startswith("Next: wallprof --cgroup ")
    for heading in ("CPU    USER", "run queues:", "system calls:", "throttled cgroups: none"):
        assert any(line.startswith(heading) for line in lines)


def test_a_pid_namespace_is_judged_by_its_own_processes(lab):
    group = lab.favoured()
    work = lab.isolate().work("tool_times", "spin", 1, group=group)
    perform(work)
    (report,) = lab.tool("triage", "-d", 0.5, "--json").wait().objects()
    assert (report["scope"], report["verdict"]) == ("this PID namespace", "hot_core")
    assert [process["pid"] for process in report["processes"]] == [work.inner_pid]
