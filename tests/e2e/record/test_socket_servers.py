"""Real servers' requests, beside the client's own clock."""

import signal
import socket
import ssl
import time
from contextlib import closing

import pytest
from agents import Agent
from databases import MariaDB, PostgresClient
from harness import MS, ROOT, Capture
from servers import HOST, Postgres, Redis, free_port, output_of
from socket_checks import INTERNAL, assert_agrees, close_to, durations, mean_queued, outcomes
from toolchains import DEBIAN_GO, go_build
from web_servers import Gunicorn, HttpClient, Nginx, load, punctual


@pytest.fixture(scope="module")
def backend():
    with Gunicorn() as server:
        yield server


@pytest.fixture(scope="module")
def nginx(backend):
    with Nginx(f"proxy_pass http://{HOST}:{backend.port};") as server:
        yield server


@punctual()
def timed(action, *arguments):
    start = time.monotonic_ns()
    action(*arguments)
    return time.monotonic_ns() - start


def test_gunicorn_with_one_worker_is_mostly_queue(backend, record):
    recording = record("-p", backend.pid)
    latencies = load(backend.port, clients=8, each=6)
    capture = recording.stop()

    assert_agrees(capture, latencies, percents=(50, 99))
    assert mean_queued(capture) == close_to(sum(latencies) / len(latencies) - 21 * MS)


def test_gunicorn_with_threads(record):
    with Gunicorn("--threads", "2") as server:
        recording = record("-p", server.pid)
        latencies = load(server.port, clients=6, each=8, keep_alive=True)
        assert_agrees(recording.stop(), latencies, percents=(50, 99))


@pytest.mark.parametrize("tls", [None, ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_nginx_as_a_proxy(nginx, record, tls):
    recording = record("-p", nginx.pid)
    port = nginx.tls_port if tls else nginx.port
    latencies = load(port, clients=4, each=5, keep_alive=True, tls=tls)
    capture = recording.stop()

    assert_agrees(capture, latencies, percents=(50, 99))
    paired = "SELECT count(DISTINCT r.id) FROM socket_calls c JOIN socket_requests r"
    assert capture.sql(paired + " ON r.key = c.parent_key")[0][0] == 20


def test_requests_from_inside_the_target_are_told_apart(nginx, backend, record):
    recording = record("-p", f"{nginx.pid},{backend.pid}")
    load(nginx.port, clients=2, each=5)
    capture = recording.stop()
    query = "SELECT listen, internal, sum(count) FROM buckets JOIN services s ON s.id = service"

    assert {tuple(row) for row in capture.sql(query + " GROUP BY 1, 2")} == {
        (f"{HOST}:{nginx.port}", 0, 10),
        (f"{HOST}:{backend.port}", 1, 10),
    }
    assert capture.sql("SELECT count(*) FROM socket_calls WHERE flags & ?", INTERNAL)[0][0] == 10


def test_a_download_lasts_until_its_slow_reader_has_it(nginx, record):
    with (nginx.folder / "files/large").open("wb") as large:
        large.truncate(100 << 20)

    def download(client):
        client.send("/files/large")
        for _ in range(client.read_head() >> 20):
            client.input.read(1 << 20)
            time.sleep(0.008)

    recording = record("-p", nginx.pid)
    with HttpClient(nginx.port) as client:
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 << 10)
        latency = timed(download, client)
    capture = recording.stop()

    assert_agrees(capture, [latency])
    assert capture.sql("SELECT stalled_ns FROM socket_requests")[0][0] > 0.7 * latency
    requests = capture.json()["requests"]
    assert sum(cause["request_ns"] for cause in requests["causes"]) == requests["mean_ns"]
    assert requests["mean_ns"] == close_to(latency) and requests["causes"][0]["type"] == "client"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_http2_has_no_percentiles(nginx, record, scheme):
    port = nginx.tls_port if scheme == "https" else nginx.http2_port
    recording = record("-p", nginx.pid)
    output_of(["h2load", "-n", 12, "-c", 2, "-m", 3, f"{scheme}://{HOST}:{port}/"])
    assert set(outcomes(recording.stop())) == {"http2"}


def test_every_redis_command_counts_and_a_sample_stands_for_them(record):
    with Redis() as redis:
        recording = record("-p", redis.pid)
        redis.benchmark("-t", "get", "-n", 20000, "-c", 4)
        capture = recording.stop()
    rows, weight = capture.sql("SELECT count(*), sum(weight_ns) FROM socket_requests")[0]

    assert outcomes(capture)["answered"] == pytest.approx(20000, abs=4)
    assert rows < 15000 and weight == pytest.approx(sum(durations(capture)), rel=0.15)


def test_redis_pipelines_have_no_percentiles(record):
    with Redis() as redis:
        recording = record("-p", redis.pid)
        redis.benchmark("-t", "set", "-n", 1000, "-c", 2, "-P", 10)
        seen = outcomes(recording.stop())
    assert seen["pipelined"] >= 100 and seen.get("answered", 0) <= 2


def test_postgres_logins_and_goodbyes_are_not_requests(record):
    with Postgres() as server:
        recording = record("-p", server.pid)
        latencies = []
        for _ in range(4):
            with closing(PostgresClient(server.port)) as client:
                latencies += [timed(client.query, "SELECT pg_sleep(0.04)") for _ in range(3)]
                client.send(b"X", b"")
        assert_agrees(recording.stop(), latencies)


def test_mariadb_greetings_and_commands_with_no_reply_are_not_requests(record):
    with MariaDB() as server:
        recording = record("-p", server.pid)
        latencies = []
        for _ in range(3):
            with closing(server.connect()) as client:
                client.send(b"\x19" + bytes(4))
                time.sleep(0.05)
                latencies += [timed(client.query, "SELECT sleep(0.04)") for _ in range(3)]
                client.send(b"\x01")
        assert_agrees(recording.stop(), latencies)


def test_the_agent_counts_each_request_once_with_all_its_time(backend, tmp_path):
    with Agent("-p", backend.pid, "--dir", tmp_path, "--interval", 0.2) as agent:
        latencies = load(backend.port, clients=8, each=6)
        agent.popen.send_signal(signal.SIGINT)
        agent.popen.wait()
    windows = [Capture(path) for path in tmp_path.glob("*.wallprof")]
    seen = [ns for window in windows for ns in durations(window)]

    assert len(windows) > 2 and any("open at end" in outcomes(window) for window in windows)
    assert len(seen) == len(latencies) and sum(seen) == close_to(sum(latencies))


@pytest.mark.timeout(600)
def test_go_requests_name_the_task_of_their_connection(spawn, record):
    port = free_port()
    program = go_build(ROOT / "tests/workloads/go/web_server.go", DEBIAN_GO, "plain")
    recording = record("-p", spawn(program, f"{HOST}:{port}").ready().pid)
    latencies = load(port, clients=3, each=20, keep_alive=True)
    capture = recording.stop()
    tasks = capture.sql("SELECT DISTINCT connection, reply_task FROM socket_requests")

    assert_agrees(capture, latencies)
    assert len({task for _, task in tasks if task}) == 3 == len([1 for _, task in tasks if task])


@pytest.mark.timeout(600)
def test_go_requests_name_each_goroutine_that_takes_over_a_connection(spawn, record):
    port = free_port()
    program = go_build(ROOT / "tests/workloads/go/shifts.go", DEBIAN_GO, "plain")
    recording = record("-p", spawn(program, f"{HOST}:{port}").ready().pid)
    with socket.create_connection((HOST, port)) as client, client.makefile() as replies:

        def ask(line):
            client.sendall(line)
            return int(replies.readline())

        told = [ask(b"last\n") for _ in range(30)]
        told += [ask(line) for line in [b"more\n"] * 40 + [b"last\n"]]
        time.sleep(0.02)
        told += [ask(line) for line in [b"more\n", b"last\n"] * 3]
        capture = recording.stop()

    assert len(set(told)) == 34
    rows = capture.sql("SELECT task, reply_task FROM socket_requests ORDER BY start_ns")
    assert list(map(tuple, rows)) == [(task, task) for task in told]
