"""Requests at the end of an interval, beside a flood, and past the limits of the BPF maps."""

import signal
import sys
import time

import pytest
from agents import Agent
from harness import MS, ROOT, Capture
from servers import HOST, Redis, free_port
from socket_checks import durations, outcomes
from web_servers import HttpClient

WORKLOADS = ROOT / "tests/workloads/python"


@pytest.fixture
def server(spawn):
    port = free_port()
    process = spawn(sys.executable, WORKLOADS / "turn_server.py", f"{HOST}:{port}").ready()
    process.port = port
    return process


def await_windows(folder, count):
    wanted, deadline = len(list(folder.glob("*.wallprof"))) + count, time.monotonic() + 60
    while len(list(folder.glob("*.wallprof"))) < wanted:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def last_windows(agent, folder):
    agent.popen.send_signal(signal.SIGINT)
    agent.popen.wait()
    return [Capture(path) for path in sorted(folder.glob("*.wallprof"))]


def test_a_reply_in_pieces_keeps_its_time_across_intervals(server, tmp_path):
    with (
        Agent("-p", server.pid, "--dir", tmp_path, "--interval", 0.2) as agent,
        HttpClient(server.port) as client,
    ):
        latencies = [client.request("/pieces/300") for _ in range(3)]
        await_windows(tmp_path, 2)
        windows = last_windows(agent, tmp_path)
    seen = [ns for window in windows for ns in durations(window)]

    assert len(seen) == 3 and min(seen) >= 300 * MS and max(seen) <= max(latencies)


def test_routes_that_are_out_of_use_make_room(server, tmp_path):
    with Agent("-p", server.pid, "--dir", tmp_path, "--interval", 0.2, "--routes") as agent:
        with HttpClient(server.port) as scanner:
            for first in "abcdefghijk":
                for second in "abcdefghij":
                    scanner.request(f"/scan-{first}{second}")
        await_windows(tmp_path, 4)
        with HttpClient(server.port) as client:
            client.request("/checkout")
        windows = last_windows(agent, tmp_path)
    routes = {row[0] for window in windows for row in window.sql("SELECT text FROM labels")}

    assert "GET /checkout" in routes


def test_a_busy_service_leaves_a_quiet_one_its_records(server, spawn, record):
    with Redis() as redis, HttpClient(server.port) as client:
        recording = record("-p", f"{server.pid},{redis.pid}")
        flood = spawn(*redis.client("redis-benchmark", "--csv", "-t", "get", "-n", 10**9))
        time.sleep(0.5)
        for _ in range(40):
            client.request()
            time.sleep(0.01)
        flood.kill()
        capture = recording.stop()

    def records(port):
        return capture.sql(
            "SELECT count(*), sum(1.0 * weight_ns / duration_ns), max(weight_ns > duration_ns)"
            " FROM socket_requests JOIN services s ON s.id = service WHERE listen = ?",
            f"{HOST}:{port}",
        )[0]

    _, estimate, was_sampled = records(redis.port)
    assert was_sampled
    assert estimate == pytest.approx(sum(outcomes(capture, f"%:{redis.port}").values()), rel=0.25)
    assert records(server.port)[0] >= 38


def test_requests_of_more_services_than_are_kept_are_counted_as_lost(spawn, record):
    process = spawn(sys.executable, WORKLOADS / "many_listeners.py", 5000).ready()
    recording = record("-p", process.pid)
    recording.popen.send_signal(signal.SIGSTOP)
    process.go()
    process.ready()
    recording.popen.send_signal(signal.SIGCONT)
    capture = recording.stop()
    [(lost,)] = capture.sql("SELECT sum(events) FROM losses WHERE cause LIKE '%not counted'")

    assert lost and outcomes(capture) == {"answered": 5000 - lost}
    assert "were not counted" in capture.report()


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        (b"\x81\x84maskping", "stream"),
        (b"d\0\0\0\x26r" + bytes(33), "stream"),
        (b"*3\r\n$8\r\nREPLCONF\r\n$3\r\nACK\r\n$1\r\n0\r\n", "stream"),
        (b"\0\0\x03\x01\x05\0\0\0\x03\x82\x86\x84", "http2"),
        (b"an ordinary question", "answered"),
    ],
    ids=["websocket", "postgres standby", "redis replica", "http2", "plain"],
)
def test_a_stream_older_than_the_recording_is_known_by_its_frames(server, record, message, outcome):
    with HttpClient(server.port) as client:
        client.request("/upgrade")
        recording = record("-p", server.pid)
        for _ in range(3):
            client.socket.sendall(message)
            client.input.read(len(message))
        assert outcomes(recording.stop()) == {outcome: 3}
