"""Where the requests of real servers lose their time, with no flag."""

import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import pytest
from databases import MariaDB, PostgresClient
from harness import MS, ROOT, time_under, wallprof
from pytest import approx
from servers import HOST, Postgres, Redis, free_port, output_of
from web_servers import Gunicorn, HttpClient, Nginx, load

WORKLOADS = ROOT / "tests/workloads/python"

UPDATING_APP = r"""
import socket, struct

database = socket.create_connection(("127.0.0.1", PORT))

def send(kind, body):
    database.sendall(kind + struct.pack("!I", len(body) + 4) + body)
    answer = b""
    while answer[-6:-1] != b"Z\0\0\0\5":
        answer += database.recv(4096)

send(b"", struct.pack("!I", 3 << 16) + b"user\0postgres\0\0")

def app(environ, start_response):
    send(b"Q", b"UPDATE stock SET amount = amount - 1\0")
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""


@pytest.fixture
def threaded(spawn):
    def start():
        port = free_port()
        server = spawn(sys.executable, WORKLOADS / "turn_server.py", f"{HOST}:{port}").ready()
        server.port = port
        return server

    return start


@pytest.fixture
def looping(spawn):
    port = free_port()
    server = spawn(sys.executable, WORKLOADS / "loop_server.py", port).ready()
    server.port = port
    return server


def requests_of(capture):
    """The requests from outside, after checking that every service's causes add up."""
    report = capture.json()
    for each in [report["requests"], *(service["requests"] for service in report["services"])]:
        assert sum(cause["request_ns"] for cause in each["causes"]) == each["mean_ns"]
    causes, findings = report["requests"]["causes"], report["findings"]
    assert findings[0]["kind"] == causes[0]["kind"]
    assert all(found["request_ns"] for found in findings if found["severity"] == "major")
    return report["requests"]


def time_of(requests, **wanted):
    return sum(c["request_ns"] for c in requests["causes"] if wanted.items() <= c.items())


def test_queue_of_one_worker_is_charged_to_the_line_that_sleeps(record):
    with Gunicorn() as server:
        recording = record("-p", server.pid)
        latencies = load(server.port, clients=8, each=10)
        capture = recording.stop()
    requests = requests_of(capture)
    first = requests["causes"][0]
    assert (requests["source"], requests["count"]) == ("sockets", 80)
    assert requests["mean_ns"] == approx(mean(latencies), rel=0.1)
    assert (first["kind"], first["severity"]) == ("sleep", "major")
    assert first["source"] == {"function": "app", "file": f"{server.folder}/app.py", "line": 5}
    assert first["own_ns"] == approx(20 * MS, rel=0.15)
    # Seven others are ahead of a request, but for the first and last few.
    assert 5 * first["own_ns"] < first["queued_ns"] < 7 * first["own_ns"]
    assert first["queued_ns"] < requests["queued_ns"]

    text = capture.report()
    assert text.startswith(f"gunicorn (pid {server.pid}) on {HOST}:{server.port}, 80 requests: p50")
    assert "sleep in app (app.py:5)" in text and "queued behind others" in text
    assert "healthy" not in text and "may be idle" not in text
    stacks = capture.folded("--kind", "request")
    assert time_under(stacks) == approx(80 * requests["mean_ns"], rel=0.01)
    queued_asleep = time_under(stacks, "app", "do_nanosleep", "[queued]")
    assert queued_asleep == approx(80 * first["queued_ns"], rel=0.01)
    assert "Request time" in capture.report("--kind", "request", "--format", "svg")


def test_row_lock_behind_a_proxy_and_an_application_comes_first_with_its_holder(record):
    with Postgres("-c", "fsync=off") as database:
        database.sql("CREATE TABLE stock AS SELECT 9 AS amount")
        holder = PostgresClient(database.port)
        with (
            Gunicorn(app=UPDATING_APP.replace("PORT", str(database.port))) as app,
            Nginx(f"proxy_pass http://{HOST}:{app.port};") as proxy,
            ThreadPoolExecutor() as pool,
        ):
            recording = record("-p", f"{proxy.pid},{app.pid},{database.pid}")
            holder.query("BEGIN; UPDATE stock SET amount = 0")
            clients = pool.submit(load, proxy.port, clients=3, each=2)
            time.sleep(0.8)
            holder.query("COMMIT")
            latencies = clients.result()
            capture = recording.stop()
        holder.close()
    [front] = [s for s in capture.json()["services"] if s["listen"] == f"{HOST}:{proxy.port}"]
    for requests in (requests_of(capture), front["requests"]):
        first = requests["causes"][0]
        assert (first["kind"], first["resource"]) == ("lock", "row lock")
        assert first["chain"][0]["pid"] == holder.pid
        assert first["via"] == [f"{HOST}:{app.port}", f"{HOST}:{database.port}"]
    assert first["request_ns"] == approx(mean(latencies), rel=0.2)
    assert first["queued_ns"] > first["own_ns"]
    waterfall = front["requests"]["slowest"][0]["waterfall"]
    assert {"nginx", "gunicorn", "postgres"} <= {segment["comm"] for segment in waterfall}
    assert f"held by postgres (pid {holder.pid})" in capture.report()


def test_only_the_last_of_three_calls_holds_a_request_up(looping, threaded, record):
    backends = [threaded() for _ in range(3)]
    calls = [f"{each.port}:{ms}" for each, ms in zip(backends, (30, 150, 60), strict=True)]
    recording = record("-p", looping.pid)
    latencies = load(looping.port, clients=2, each=3, path="/calls/" + "/".join(calls))
    capture = recording.stop()
    requests = requests_of(capture)
    quick, slow, middling = (time_of(requests, resource=f"{HOST}:{b.port}") for b in backends)
    assert 140 * MS < slow < mean(latencies)
    assert quick + middling < 20 * MS
    assert requests["causes"][0]["peer_pid"] == backends[1].pid
    assert f"wallprof -p {looping.pid},{backends[1].pid}\n" in capture.report()


def test_wait_for_a_free_worker_is_a_cause_of_its_own(threaded, record):
    server = threaded()
    recording = record("-p", server.pid)
    load(server.port, clients=4, each=8, path="/pool", keep_alive=True)
    requests = requests_of(recording.stop())
    first = requests["causes"][0]
    assert (first["type"], first["resource"]) == ("worker", "a free worker")
    assert first["request_ns"] > 40 * MS
    assert (first["chain"][0]["kind"], first["chain"][0]["function"]) == ("sleep", "work")
    assert time_of(requests, kind="sleep") == approx(20 * MS, rel=0.15)


def test_handler_that_blocks_the_event_loop_is_the_cause_for_the_others(looping, record):
    recording = record("-p", looping.pid)
    load(looping.port, clients=4, each=5, path="/block/20", keep_alive=True)
    first = requests_of(recording.stop())["causes"][0]
    assert (first["kind"], first["source"]["function"]) == ("sleep", "block_loop")
    assert first["queued_ns"] > first["request_ns"] / 3


def test_slow_reader_of_a_download_is_the_cause_and_no_alarm(record):
    with Nginx() as server:
        with (server.folder / "files/large").open("wb") as file:
            file.truncate(40 << 20)
        with HttpClient(server.port) as client:
            recording = record("-p", server.pid)
            client.send("/files/large")
            for _ in range(client.read_head() >> 20):
                client.input.read(1 << 20)
                time.sleep(0.02)
        requests = requests_of(recording.stop())
    first = requests["causes"][0]
    assert (requests["count"], first["type"], first["severity"]) == (1, "client", "minor")


def test_blocking_pops_beside_other_commands_are_not_the_tail(record):
    def command(connection, line):
        connection.sendall(line + b"\r\n")
        return connection.recv(4096)

    with (
        Redis() as server,
        socket.create_connection((HOST, server.port)) as consumer,
        socket.create_connection((HOST, server.port)) as producer,
        ThreadPoolExecutor() as pool,
    ):
        recording = record("-p", server.pid)
        popped = pool.submit(lambda: [command(consumer, b"BLPOP jobs 0") for _ in range(3)])
        for _ in range(3):
            for _ in range(30):
                time.sleep(0.01)
                command(producer, b"GET key")
            command(producer, b"LPUSH jobs x")
        popped.result()
        requests = requests_of(recording.stop())
    assert (requests["count"], requests["not_counted"]["long_polls"]["count"]) == (93, 3)
    assert requests["max_ns"] < 200 * MS
    assert time_of(requests, type="parked") < MS


def test_handler_that_awaits_a_timer_is_slow_and_no_long_poll(looping, record):
    recording = record("-p", looping.pid)
    load(looping.port, clients=1, each=20, keep_alive=True)
    load(looping.port, clients=2, each=3, path="/timer/100", keep_alive=True)
    capture = recording.stop()
    requests = requests_of(capture)
    first = requests["causes"][0]
    assert (requests["count"], first["kind"], first["source"]["function"]) == (26, "sleep", "serve")
    assert requests["tail"]["findings"][0]["request_ns"] > 80 * MS
    assert "healthy" not in capture.report()


def test_waits_for_a_row_that_an_idle_client_holds_are_no_long_polls(record):
    with MariaDB() as server:
        holder, *waiters = clients = [server.connect() for _ in range(4)]
        holder.query("CREATE TABLE stock (id INT PRIMARY KEY, amount INT)")
        holder.query("INSERT INTO stock VALUES (1, 9)")
        holder.query("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
        recording = record("-p", server.pid)
        holder.query("BEGIN")
        holder.query("UPDATE stock SET amount = 0")
        for waiter in waiters:
            waiter.begin_query("SELECT * FROM stock LOCK IN SHARE MODE")
        time.sleep(0.4)
        holder.query("COMMIT")
        assert not any(waiter.answer() for waiter in waiters)
        for client in clients:
            client.close()
        requests = requests_of(recording.stop())
    assert requests["not_counted"]["long_polls"]["count"] == 0
    assert requests["causes"][0]["kind"] in ("lock", "condition")


def test_call_that_other_tasks_make_for_a_handler_is_its_cause(spawn, threaded, record, tmp_path):
    program, port, backend = tmp_path / "relay", free_port(), threaded()
    output_of(["go", "build", "-o", program, ROOT / "tests/workloads/go/relay.go"], timeout=300)
    server = spawn(program, f"{HOST}:{port}", f"http://{HOST}:{backend.port}/sleep/50").ready()
    recording = record("-p", f"{server.pid},{backend.pid}")
    load(port, clients=3, each=5, keep_alive=True)
    first = requests_of(recording.stop())["causes"][0]
    assert (first["kind"], first["pid"]) == ("sleep", backend.pid)
    assert first["request_ns"] == approx(2 * 50 * MS, rel=0.2)


def test_request_profile_of_a_program_that_serves_none_is_refused(tmp_path):
    path = tmp_path / "true.wallprof"
    wallprof("record", "-o", path, "--", "true")
    refusal = wallprof("report", path, "--kind", "request", "--format", "folded", status=1)
    assert "has no requests" in refusal.stderr
