"""On all the CPUs that there are. `make test-vm-64cpus` runs this with 64."""

import os
import signal
from pathlib import Path

import procfs
import pytest
from harness import MS, workload

pytestmark = pytest.mark.patient

WAITS = 10
RING_BUFFER, ARRAY = "27", "2"  # enum bpf_map_type


def bpf_maps(pid, map_type):
    infos = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    maps = (dict(line.split(":\t", 1) for line in info.splitlines())
            for info in infos if "map_type:" in info)
    return {fields["map_id"]: fields for fields in maps if fields["map_type"] == map_type}.values()


def test_a_waker_on_a_far_cpu_reaches_its_wait_through_another_ring(spawn, record):
    cpus = sorted(os.sched_getaffinity(0))
    half = len(cpus) // 2
    targets = [spawn(workload("agent_load"), "quiet", WAITS) for _ in range(half)]
    holders = {}
    for number, target in enumerate(targets):
        target.ready()
        [holders[target.pid]] = procfs.wait_until(lambda: {*procfs.tids(target.pid)} - {target.pid})
        # Half of the wakers have an earlier ring than their waits, and half a later one.
        near, far = (cpus[number], cpus[number + half])[:: -1 if number % 2 else 1]
        os.sched_setaffinity(target.pid, {near})
        os.sched_setaffinity(holders[target.pid], {far})
    pids = ",".join(map(str, holders))
    recording = record("-p", pids, "--ring-size", "32M", "--frequency", 9, "--no-sockets")
    # Stopped, it finds all the records at once, and must put them in order.
    recording.popen.send_signal(signal.SIGSTOP)
    procfs.wait_until(lambda: procfs.status(recording.pid)["State"].startswith("T"))
    rings = [int(ring["max_entries"]) for ring in bpf_maps(recording.pid, RING_BUFFER)]
    arrays = [int(array["memlock"]) for array in bpf_maps(recording.pid, ARRAY)]
    for target in targets:
        target.go()
    for target in targets:
        target.figures()
    recording.popen.send_signal(signal.SIGCONT)
    capture = recording.stop()

    count = min(1 << os.cpu_count().bit_length() - 1, 16)
    assert rings.count((32 << 20) // count) >= count
    assert max(arrays) < (os.cpu_count() + 2) * (340 << 10)
    waits = capture.sql(
        "SELECT waiter.tid, waker.tid FROM events JOIN calls ON calls.id = call"
        " JOIN threads AS waiter ON waiter.id = thread"
        " LEFT JOIN threads AS waker ON waker.id = waker"
        " WHERE state = 3 AND name = 'futex' AND duration_ns > ?", MS
    )
    assert {tuple(wait) for wait in waits} == set(holders.items())
    assert capture.json()["lost"]["events"] == 0
