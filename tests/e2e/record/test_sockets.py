"""Requests are found on sockets with no flag, and timed as their client times them."""

import os
import socket
import ssl
import sys
import time

import pytest
from harness import MS, ROOT, workload
from servers import HOST, free_port
from socket_checks import (
    HAS_LEDGER,
    INTERNAL,
    assert_agrees,
    close_to,
    durations,
    mean_queued,
    outcomes,
)
from web_servers import HttpClient, load, make_certificate

SERVER = ROOT / "tests/workloads/python/turn_server.py"
TRANSPORTS = pytest.mark.parametrize("transport", ["ipv4", "unix"])


@pytest.fixture
def serve(spawn, tmp_path):
    """Starts a turn_server.py. Its `where` is for HttpClient, and `listen` as a capture has it."""

    def start(*traits, transport="ipv4"):
        port = free_port()
        path = str(tmp_path / f"{port}.sock")
        address, where, listen = {
            "ipv4": (f"{HOST}:{port}", port, f"{HOST}:{port}"),
            "ipv6": (f"::1:{port}", ("::1", port), f"[::1]:{port}"),
            "unix": (path, path, path),
        }[transport]
        server = spawn(sys.executable, SERVER, address, *traits, cwd=tmp_path).ready()
        server.where, server.listen = where, listen
        return server

    return start


@pytest.mark.parametrize("transport", ["ipv4", "ipv6", "unix"])
def test_time_in_the_backlog_counts_as_queued(serve, record, transport):
    server = serve("serial", transport=transport)
    recording = record("-p", server.pid)
    latencies = load(server.where, clients=4, each=6, path="/sleep/20")
    capture = recording.stop()

    assert_agrees(capture, latencies)
    assert mean_queued(capture) == close_to(sum(latencies) / len(latencies) - 21 * MS)
    services = capture.sql("SELECT listen, pid FROM services JOIN processes p ON p.id = process")
    assert [tuple(row) for row in services] == [(server.listen, server.pid)]
    for row in capture.sql("SELECT * FROM socket_requests"):
        assert row["flags"] & HAS_LEDGER and not row["flags"] & INTERNAL
        assert row["blocked_ns"] >= 19 * MS and row["thread"] == row["reply_thread"]


@TRANSPORTS
def test_thinking_on_an_old_connection_is_in_no_request(serve, record, transport):
    server = serve(transport=transport)
    with HttpClient(server.where) as client:
        client.request()
        recording = record("-p", server.pid)
        latencies = [(client.request("/pieces/40"), time.sleep(0.1))[0] for _ in range(4)]
        assert_agrees(recording.stop(), latencies)


def test_a_listener_that_opens_during_the_recording_is_found(serve, record):
    server = serve("late", "serial")
    recording = record("-p", server.pid)
    server.go()
    server.ready()
    latencies = load(server.where, clients=4, each=2, path="/sleep/30")
    assert_agrees(recording.stop(), latencies)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_handshakes_are_not_requests(serve, record, tmp_path, version):
    make_certificate(tmp_path)
    server = serve("tls")
    recording = record("-p", server.pid)
    latencies = []
    for think in (0, 0.05) * 3:
        with HttpClient(server.where, version) as client:
            time.sleep(think)
            latencies.append(client.request("/sleep/40"))
    assert_agrees(recording.stop(), latencies)


@TRANSPORTS
def test_a_greeting_and_its_answer_are_not_requests(serve, record, transport):
    server = serve("greet", transport=transport)
    recording = record("-p", server.pid)
    with HttpClient(server.where) as client:
        client.input.readline()
        client.request("/login")
        latencies = [client.request("/sleep/40") for _ in range(3)]
    assert_agrees(recording.stop(), latencies)


@TRANSPORTS
def test_an_upload_in_pieces_after_100_continue_is_one_request(serve, record, transport):
    server = serve(transport=transport)
    recording = record("-p", server.pid)
    with HttpClient(server.where) as client:
        start = time.monotonic_ns()
        client.send("/upload/3000", "POST", "Expect: 100-continue\r\n")
        client.read_head()
        for _ in range(3):
            time.sleep(0.03)
            client.socket.sendall(bytes(1000))
        client.input.read(client.read_head())
        latency = time.monotonic_ns() - start
    capture = recording.stop()

    assert_agrees(capture, [latency])
    assert capture.sql("SELECT received_ns FROM socket_requests")[0][0] == close_to(latency)


@TRANSPORTS
def test_requests_with_no_whole_answer_are_counted_apart(serve, record, transport):
    server = serve(transport=transport)
    with HttpClient(server.where) as stuck:
        recording = record("-p", server.pid)
        stuck.send("/never")
        with HttpClient(server.where) as impatient:
            impatient.send("/sleep/150")
            time.sleep(0.05)
        with HttpClient(server.where) as dropped, pytest.raises(ConnectionError):
            dropped.request("/drop")
        with HttpClient(server.where) as half_closed:
            half_closed.send("/sleep/300")
            half_closed.socket.shutdown(socket.SHUT_WR)
            half_closed.read_head()
        capture = recording.stop()

    assert outcomes(capture) == {"answered": 1, "hung up": 1, "unanswered": 1, "open at end": 1}
    assert durations(capture, "open at end")[0] >= 350 * MS


def test_requests_from_before_the_recording_have_no_latency(serve, record):
    server = serve()
    with HttpClient(server.where) as stuck, HttpClient(server.where) as slow:
        stuck.send("/never")
        slow.send("/held")
        recording = record("-p", server.ready().pid)
        server.go()
        slow.read_head()
        capture = recording.stop()

    assert outcomes(capture) == {"open at start": 1, "open at end": 1}
    assert durations(capture, "open at end") == [capture.sql("SELECT window_ns FROM infos")[0][0]]


def test_requests_that_nobody_accepts_are_open_and_queued(serve, record):
    server = serve("serial")
    recording = record("-p", server.pid)
    with HttpClient(server.where) as first, HttpClient(server.where) as second:
        first.send("/never")
        second.send()
        time.sleep(0.1)
        capture = recording.stop()

    assert outcomes(capture) == {"open at end": 2}
    unread = capture.sql("SELECT read_ns, duration_ns FROM socket_requests WHERE thread IS NULL")
    assert len(unread) == 1 and unread[0][0] == unread[0][1] >= 100 * MS


@pytest.mark.parametrize("trait", ["peek", "splice", "pass", "reuseport"])
def test_a_request_counts_once_however_it_is_taken(serve, record, trait):
    server = serve(trait)
    recording = record("-p", server.pid)
    latencies = load(server.where, clients=2, each=5, path="/sleep/30")
    capture = recording.stop()

    assert_agrees(capture, latencies)
    assert len(capture.sql("SELECT * FROM services")) == 1
    assert trait != "peek" or mean_queued(capture) >= 20 * MS


def test_requests_are_counted_on_every_kind_of_socket(serve, record):
    """It holds on the slowest machine: no request is shorter than its sleep or longer than its
    client saw."""
    servers = [serve(transport=transport) for transport in ("ipv4", "ipv6", "unix")]
    servers += [serve("splice"), serve("peek")]
    recording = record("-p", ",".join(str(server.pid) for server in servers))
    latencies = []
    for server in servers:
        for keep_alive in (False, True):
            latencies += load(server.where, 2, 3, "/sleep/10", keep_alive)
    capture = recording.stop()

    for server in servers:
        assert outcomes(capture, server.listen) == {"answered": 12}, server.listen
    assert min(durations(capture)) >= 10 * MS and sum(durations(capture)) <= sum(latencies)


def test_streams_and_pipelines_have_no_percentiles(serve, record):
    server = serve()
    recording = record("-p", server.pid)
    with (
        HttpClient(server.where) as upgraded,
        HttpClient(server.where) as fed,
        HttpClient(server.where) as logging,
        HttpClient(server.where) as piped,
    ):
        fed.send("/feed")
        upgraded.request("/upgrade")
        for _ in range(20):
            upgraded.socket.sendall(b"ping")
            upgraded.input.read(4)
            logging.socket.sendall(b"a line\n")
            fed.input.read(12)
            time.sleep(0.01)
        for _ in range(3):
            piped.socket.sendall(b"GET / HTTP/1.1\r\n\r\n" * 5)
            for _ in range(5):
                piped.input.read(piped.read_head())
        assert outcomes(recording.stop()) == {"stream": 23, "pipelined": 3}


@TRANSPORTS
def test_a_call_is_paired_with_both_of_its_requests(serve, record, transport):
    front, back = serve(), serve(transport=transport)
    recording = record("-p", f"{front.pid},{back.pid}")
    load(front.where, clients=2, each=4, path="/call/" + back.listen.replace("/", "|"))
    rows = recording.stop().sql(
        "SELECT p.name, c.flags & back.flags AS flags, front.flags AS outer_flags,"
        " back.start_ns - c.start_ns AS lag, c.answer_ns, back.duration_ns"
        " FROM socket_calls c JOIN resources p ON p.id = c.peer"
        " JOIN socket_requests back ON back.key = c.key"
        " JOIN socket_requests front ON front.key = c.parent_key"
    )

    assert len(rows) == 8
    for row in rows:
        assert row["name"] == back.listen and abs(row["lag"]) < MS
        assert row["flags"] & INTERNAL and not row["outer_flags"] & INTERNAL
        assert row["answer_ns"] == close_to(row["duration_ns"])


def test_a_unix_call_that_is_read_at_once_is_paired_with_its_request(spawn, record, tmp_path):
    both = spawn(sys.executable, SERVER.with_name("polling_reader.py"), tmp_path / "s").ready()
    recording = record("-p", both.pid)
    both.go()
    [(pairs, keys)] = recording.wait().sql(
        "SELECT count(*), count(DISTINCT key) FROM socket_calls JOIN socket_requests USING (key)"
    )

    # A writer that is held up until the reply has gone out finds no request open.
    assert pairs == keys >= 290


def test_a_pool_takes_a_request_over_when_its_worker_is_free(serve, record):
    server = serve()
    recording = record("-p", server.pid)
    latencies = load(server.where, clients=3, each=5, path="/pool", keep_alive=True)
    capture = recording.stop()
    rows = capture.sql("SELECT * FROM socket_requests")
    on_worker = sorted(row["reply_ns"] - row["handover_ns"] for row in rows)

    assert_agrees(capture, latencies)
    assert all(row["thread"] != row["reply_thread"] for row in rows)
    assert 20 * MS <= on_worker[len(rows) // 2] < 35 * MS


@pytest.mark.parametrize("flags", [(), ("--routes",)])
def test_only_routes_reach_a_capture_and_only_by_choice(serve, record, flags):
    server = serve()
    recording = record("-p", server.pid, *flags)
    paths = ["/users/17/cart?token=hunter2", "/users/4/cart", "/v2/ann@example.org", "/"]
    paths += ["/orders/3f2b8c1e-77aa-4c1b-9d55-0a1b2c3d4e5f#hunter2"]
    with HttpClient(server.where) as client:
        for path in paths + [f"/page-{a}{b}" for a in "abcdefghijk" for b in "abcdefghij"]:
            client.request(path)
    capture = recording.stop()
    query = "SELECT text, sum(count) FROM buckets JOIN labels l ON l.id = route GROUP BY 1"
    routes, raw = dict(map(tuple, capture.sql(query))), capture.path.read_bytes()

    assert not any(secret in raw for secret in (b"hunter2", b"ann@", b"3f2b8c1e"))
    if not flags:
        assert not routes and b"/users" not in raw
        return
    assert len(routes) == 101
    assert {route: count for route, count in routes.items() if "page" not in route} == {
        "GET /users/{id}/cart": 2,
        "GET /v2/{id}": 1,
        "GET /orders/{id}": 1,
        "GET /": 1,
        "[other routes]": 14,
    }


def test_a_bystander_has_no_requests(serve, record):
    ours, other = serve(), serve()
    recording = record("-p", ours.pid)
    load(other.where, clients=1, each=3)
    capture = recording.stop()

    assert not outcomes(capture)
    assert [row[0] for row in capture.sql("SELECT listen FROM services")] == [ours.listen]


def test_a_request_through_io_uring_counts_once(spawn, record):
    port = free_port()
    server = spawn(workload("uring_server"), port).ready()
    recording = record("-p", server.pid)
    latencies = load(port, clients=3, each=4)
    assert_agrees(recording.stop(), latencies)


CLOSING_SERVER = """
import socket, sys, time
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
print("ready", flush=True)
while True:
    with listener.accept()[0] as peer:
        peer.recv(100)
        peer.sendall(b"reply")
    time.sleep(0.01)
"""


@pytest.fixture
def one_cpu():
    """For the test and what it starts: a reader elsewhere can take a write before it is sized."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    yield
    os.sched_setaffinity(0, cpus)


@pytest.mark.usefixtures("one_cpu")
def test_a_new_unix_client_is_not_taken_for_a_closed_server_socket(spawn, record, tmp_path):
    """The kernel gives it the same address, and no hook saw the close."""
    path = str(tmp_path / "s")
    server = spawn(sys.executable, "-c", CLOSING_SERVER, path).ready()
    recording = record("-p", server.pid)
    for _ in range(20):
        # One of the two gets the address of the last connection's server end.
        clients = [socket.socket(socket.AF_UNIX) for _ in range(2)]
        for client in clients:
            client.connect(path)
            client.sendall(b"request")
        for client in clients:
            while client.recv(100):
                pass
            client.close()
    capture = recording.stop()

    assert outcomes(capture) == {"answered": 40}
    sizes = capture.sql("SELECT DISTINCT request_bytes, reply_bytes FROM socket_requests")
    assert [tuple(row) for row in sizes] == [(len("request"), len("reply"))]


CORKING_SERVER = """
import socket, sys, time
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
print("ready", flush=True)
with listener.accept()[0] as peer:
    peer.recv(100)
    peer.send(b"head", socket.MSG_MORE)
    time.sleep(0.05)
    peer.send(b"body")
time.sleep(60)
"""


def test_a_write_that_the_server_holds_back_is_no_wait_for_the_client(spawn, record):
    port = free_port()
    server = spawn(sys.executable, "-c", CORKING_SERVER, HOST, port).ready()
    recording = record("-p", server.pid)
    with socket.create_connection((HOST, port)) as client:
        client.sendall(b"request")
        while client.recv(100):
            pass
    [row] = recording.stop().sql("SELECT duration_ns, stalled_ns FROM socket_requests")

    assert row["duration_ns"] >= 50 * MS and row["stalled_ns"] == 0
