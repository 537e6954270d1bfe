"""Great numbers of processes, threads and stacks cost no time and no stack."""

import procfs
from harness import time_under, workload
from pytest import approx
from recorder_checks import info, ledgers, run_through


def test_20000_children_leave_their_ledgers_and_no_memory(spawn, record):
    target = spawn(workload("fork_and_reap")).ready()
    recording = record("-p", target.pid)

    def fork(count):
        print(count, file=target.popen.stdin, flush=True)
        elapsed_ns = target.figures()["elapsed_ns"]
        return elapsed_ns, int(procfs.status(recording.pid)["RssAnon"].split()[0]) * 1024

    early_ns, early_bytes = fork(5000)
    late_ns, late_bytes = fork(15000)
    capture = recording.stop()

    children = [thread for thread in ledgers(capture) if thread["pid"] != target.pid]
    assert len(children) == 20000
    # They lived one after another, and none had a reason to wait.
    assert sum(child["blocked_ns"] for child in children) < 0.5 * (early_ns + late_ns)
    assert max(child["wall_ns"] for child in children) < max(early_ns, late_ns)
    assert late_bytes - early_bytes < 15000 * 512


def test_each_of_20000_distinct_stacks_is_kept(spawn, record):
    target = spawn(workload("distinct_stacks")).ready()
    # Room for every record, and no rise of the threshold, however little CPU the recorder gets.
    roomy = ("--ring-size", "256M", "--stack-size", "8K", "--max-rate", 1_000_000)
    truth, capture = run_through(target, record("-p", target.pid, *roomy))

    def number(stack):
        return int("".join({"zero": "0", "one": "1"}.get(frame, "") for frame in stack), 2)

    stacks = capture.folded()
    assert {number(stack) for stack in stacks if "innermost" in stack} == set(range(20000))
    assert time_under(stacks, "innermost") == approx(truth["slept_ns"], rel=0.01)
    assert capture.json()["lost"]["events"] == 0


def test_each_of_5000_parked_threads_has_its_time_and_stack(spawn, record):
    target = spawn(workload("parked_crowd")).ready()
    procfs.wait_until_asleep(target.pid)
    capture = record("-p", target.pid, "-d", 0.5).wait()

    window, stacks = info(capture)["window_ns"], capture.folded()
    assert [thread["blocked_ns"] for thread in ledgers(capture)] == approx([window] * 5001, 0.005)
    for site, count in {"first": 2500, "second": 1500, "third": 1000}.items():
        assert time_under(stacks, f"park_at_{site}") == approx(count * window, rel=0.0002)
