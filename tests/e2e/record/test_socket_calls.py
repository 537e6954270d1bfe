"""Calls on outbound sockets. The test is the peer, and tells the caller each of its steps."""

import ctypes
import socket
import struct
import sys
import time

import pytest
from harness import MS, ROOT
from servers import HOST, free_port, output_of
from socket_checks import INTERNAL, MULTIPLEXED, OUTCOMES, UNCONNECTED, outcomes

WORKLOADS = ROOT / "tests/workloads/python"
SO_ATTACH_FILTER, SO_DETACH_FILTER, BPF_RETURN = 26, 27, 6


def tell(caller, *steps):
    for step in steps:
        caller.popen.stdin.write(step + "\n")
        caller.popen.stdin.flush()
        caller.ready()


def drop_packets(sock):
    program = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
    sock.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(program))
    )


def answer(caller, peer):
    peer.recv(4096)
    peer.sendall(b"ok")
    tell(caller, "receive")


def calls(capture):
    return capture.sql(
        "SELECT c.*, name FROM socket_calls c JOIN resources r ON r.id = peer ORDER BY start_ns"
    )


@pytest.fixture
def caller(spawn):
    return spawn(sys.executable, WORKLOADS / "caller.py").ready()


@pytest.fixture
def listener():
    with socket.create_server((HOST, 0)) as sock:
        sock.settimeout(60)
        yield sock


def connect(caller, listener):
    tell(caller, "connect {} {}".format(*listener.getsockname()))
    return listener.accept()[0]


def test_only_an_answer_makes_a_call_of_what_was_sent_before_the_recording(
    spawn, caller, listener, record
):
    logger = spawn(sys.executable, WORKLOADS / "caller.py").ready()
    with connect(caller, listener) as peer, connect(logger, listener):
        tell(caller, "send")
        tell(logger, "send")
        recording = record("-p", f"{caller.pid},{logger.pid}")
        time.sleep(0.1)
        answer(caller, peer)
        [call] = calls(recording.stop())

    assert OUTCOMES[call["outcome"]] == "open at start"
    assert call["start_ns"] == 0 and call["answer_ns"] >= 100 * MS


def test_a_connect_that_fails_is_a_call(caller, listener, record):
    closed, silent = free_port(), listener.getsockname()[1]
    drop_packets(listener)
    recording = record("-p", caller.pid)
    # A refusal can be so quick that it is only sampled.
    tell(caller, *[f"connect {HOST} {closed}"] * 20, f"give_up {HOST} {silent} 100")
    *refused, abandoned = rows = calls(recording.stop())

    assert all(row["flags"] & UNCONNECTED for row in rows)
    assert {(row["name"], OUTCOMES[row["outcome"]]) for row in refused} == {
        (f"{HOST}:{closed}", "unanswered")
    }
    assert (abandoned["name"], OUTCOMES[abandoned["outcome"]]) == (f"{HOST}:{silent}", "hung up")
    assert abandoned["duration_ns"] >= 100 * MS


def test_retransmits_belong_to_the_call_that_had_them(caller, listener, record):
    recording = record("-p", caller.pid)
    with connect(caller, listener) as peer:
        drop_packets(peer)
        tell(caller, "send")
        time.sleep(0.05)
        peer.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
        answer(caller, peer)
        tell(caller, "send")
        answer(caller, peer)
        lossy, clean = calls(recording.stop())

    assert lossy["retransmits"] >= 1 and lossy["answer_ns"] >= 50 * MS
    assert not clean["retransmits"]
    assert lossy["connect_ns"] and not clean["connect_ns"]
    assert not (lossy["flags"] | clean["flags"]) & (UNCONNECTED | MULTIPLEXED)


def test_calls_that_share_a_connection_are_flagged(caller, listener, record):
    recording = record("-p", caller.pid)
    for steps in (["send", "send"], ["send", "send_from_thread"], ["send PRI * HTTP/2.0"]):
        with connect(caller, listener) as peer:
            tell(caller, *steps)
            answer(caller, peer)
    rows = calls(recording.stop())

    assert [row["flags"] & MULTIPLEXED for row in rows] == [0, MULTIPLEXED, MULTIPLEXED]


def test_a_call_is_paired_across_network_namespaces(spawn, record):
    """The two namespaces are joined to each other, and to nothing else."""
    alone = ("unshare", "--net", sys.executable)
    server = spawn(*alone, WORKLOADS / "turn_server.py", "192.0.2.1:80", "late").ready()
    caller = spawn(*alone, WORKLOADS / "caller.py").ready()

    def ip(process, words):
        output_of(["nsenter", f"--target={process.pid}", "--net", "ip", *words.split()])

    ip(server, f"link add wire type veth peer name wire netns {caller.pid}")
    for number, process in enumerate((server, caller), 1):
        ip(process, f"address add 192.0.2.{number}/30 dev wire")
        ip(process, "link set wire up")
    server.go()
    server.ready()
    recording = record("-p", f"{server.pid},{caller.pid}")
    tell(caller, "connect 192.0.2.1 80", *["send GET /sleep/10", "receive"] * 3)
    capture = recording.stop()
    pairs = capture.sql(
        "SELECT c.flags & r.flags FROM socket_calls c JOIN socket_requests r USING (key)"
    )

    assert outcomes(capture) == {"answered": 3}
    assert [row[0] & INTERNAL for row in pairs] == [INTERNAL] * 3
