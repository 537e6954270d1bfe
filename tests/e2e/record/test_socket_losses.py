"""Requests that find a BPF map full are counted as lost, with their cause."""

import ctypes
import json
import signal
import sys
from contextlib import ExitStack, contextmanager

import pytest
from harness import ROOT
from procfs import status, wait_until, wait_until_asleep
from recorder_checks import BPFTOOL, bpf_objects
from servers import HOST, free_port, output_of
from socket_checks import outcomes
from web_servers import load

pytestmark = pytest.mark.patient

WORKLOADS = ROOT / "tests/workloads/python"


@contextmanager
def stopped(recording):
    recording.popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: status(recording.pid)["State"].startswith("T"), "the recorder stops")
    yield
    recording.popen.send_signal(signal.SIGCONT)


def map_named(pid, name):
    numbers = (number for kind, number in bpf_objects(pid) if kind == "map")
    maps = (json.loads(output_of([BPFTOOL, "-j", "map", "show", "id", n])) for n in numbers)
    return next(found for found in maps if found.get("name") == name)


@contextmanager
def filled(pid, name):
    """Takes all the room in a map of the recorder's, which real traffic needs long to do."""
    libbpf, shape = ctypes.CDLL("libbpf.so.1"), map_named(pid, name)
    count = ctypes.c_uint32(shape["max_entries"])
    keys = b"".join(n.to_bytes(shape["bytes_key"], "little") for n in range(count.value))
    values = (1).to_bytes(shape["bytes_value"], "little") * count.value
    with open(libbpf.bpf_map_get_fd_by_id(shape["id"]), "rb", buffering=0) as file:
        fd, size = file.fileno(), ctypes.byref(count)
        libbpf.bpf_map_update_batch(fd, keys, values, size, None)
        yield
        if shape["type"] == "array":
            assert libbpf.bpf_map_update_batch(fd, keys, bytes(len(values)), size, None) == 0
        else:
            assert libbpf.bpf_map_delete_batch(fd, keys, size, None) == 0


@pytest.fixture
def served(spawn):
    port = free_port()
    server = spawn(sys.executable, WORKLOADS / "turn_server.py", f"{HOST}:{port}", "serial")
    return server.ready(), port


def lost(capture, words):
    return capture.sql("SELECT sum(events) FROM losses WHERE instr(cause, ?)", words)[0][0] or 0


@pytest.mark.parametrize(
    "names, cause",
    [
        (["bucket_slots", "buckets"], "histograms of requests were full"),
        (["connections"], "a connection's state"),
    ],
)
def test_requests_that_find_a_map_full_are_lost_and_later_ones_count(served, record, names, cause):
    server, port = served
    recording = record("-p", server.pid)
    with stopped(recording), ExitStack() as maps:
        for name in names:
            maps.enter_context(filled(recording.pid, name))
        load(port, clients=1, each=7)
        wait_until_asleep(server.pid)
    load(port, clients=1, each=3)
    capture = recording.stop()

    assert outcomes(capture) == {"answered": 3}
    # A connection's state is tried again at each of its packets.
    assert lost(capture, cause) == 7 if "buckets" in names else lost(capture, cause) >= 7
    assert cause in " ".join(capture.report().split())


def test_requests_whose_slots_are_taken_are_added_to_those_that_have_one(served, record):
    server, port = served
    recording = record("-p", server.pid)
    with stopped(recording), filled(recording.pid, "bucket_slots"):
        load(port, clients=1, each=200)
        wait_until_asleep(server.pid)
    load(port, clients=1, each=300)
    capture = recording.stop()

    assert outcomes(capture) == {"answered": 500}
    assert lost(capture, "histograms") == 0
