"""The report's requests on ten real servers, beside the client's own clock."""

import signal
import socket
import ssl
import time
from contextlib import closing
from statistics import mean

import pytest
from app_servers import Aiohttp, Node, PhpFpm, Tomcat
from databases import MariaDB, PostgresClient
from harness import ROOT
from servers import HOST, Postgres, Redis
from socket_checks import close_to
from toolchains import DEBIAN_GO, go_build
from web_servers import Gunicorn, Nginx, WebServer, load, punctual, together

CLIENTS, EACH = 3, 10


class GoServer(WebServer):
    # Go goes on ignoring SIGINT if it was started that way, as in a background job.
    stop_signal = signal.SIGKILL

    def prepare(self):
        program = go_build(ROOT / "tests/workloads/go/web_server.go", DEBIAN_GO, "plain")
        (self.folder / "app").write_bytes(program.read_bytes())
        (self.folder / "app").chmod(0o755)
        return [self.folder / "app", f"{HOST}:{self.port}"]


@punctual()
def timed(action):
    start = time.monotonic_ns()
    action()
    return time.monotonic_ns() - start


def by_http(server):
    return load(server.port, CLIENTS, EACH, keep_alive=True)


def by_new_connections(server):
    return load(server.port, CLIENTS, EACH)


def by_tls(server):
    return load(server.tls_port, CLIENTS, EACH, keep_alive=True, tls=ssl.TLSVersion.TLSv1_3)


def by_fastcgi(server):
    return together(CLIENTS, lambda: [server.request() for _ in range(EACH)])


def by_kept_fastcgi(server):
    def connection():
        with socket.create_connection((HOST, server.port)) as peer:
            return [server.ask(peer, "app.php")[0] for _ in range(EACH)]

    # A worker stays with its connection, and there are two.
    return together(2, connection)


def by_postgres(server):
    with closing(PostgresClient(server.port)) as client:
        return [timed(lambda: client.query("SELECT pg_sleep(0.02)")) for _ in range(EACH)]


def by_mariadb(server):
    with closing(server.connect()) as client:
        return [timed(lambda: client.query("SELECT sleep(0.02)")) for _ in range(EACH)]


def by_redis(server):
    with socket.create_connection((HOST, server.port)) as peer:

        def ask():
            peer.sendall(b"*3\r\n$5\r\nDEBUG\r\n$5\r\nSLEEP\r\n$4\r\n0.02\r\n")
            assert peer.recv(64) == b"+OK\r\n"

        return [timed(ask) for _ in range(EACH)]


SERVERS = {
    "gunicorn": (Gunicorn, by_new_connections),
    "gunicorn-threads": (lambda: Gunicorn("--threads", "2"), by_http),
    "aiohttp": (Aiohttp, by_http),
    "node": (Node, by_http),
    "go": (GoServer, by_http),
    "tomcat": (Tomcat, by_http),
    "php-fpm": (PhpFpm, by_fastcgi),
    "php-fpm-kept": (PhpFpm, by_kept_fastcgi),
    "postgres": (Postgres, by_postgres),
    "mariadb": (MariaDB, by_mariadb),
    "redis": (lambda: Redis("--enable-debug-command", "local"), by_redis),
}


def assert_report_agrees(server, client, record):
    recording = record("-p", server.pid)
    latencies = sorted(client(server))
    requests = recording.stop().json()["requests"]
    causes = requests["causes"]

    assert requests["count"] == len(latencies), requests["not_counted"]
    assert [requests["not_counted"][how]["count"] for how in ("hung_up", "unanswered")] == [0, 0]
    assert requests["mean_ns"] == close_to(mean(latencies))
    for percent in (50, 99):
        assert requests[f"p{percent}_ns"] == close_to(latencies[len(latencies) * percent // 100])
    explained_ns = sum(cause["request_ns"] for cause in causes)
    assert explained_ns == pytest.approx(requests["mean_ns"], rel=0.01)
    # Those are shares of the mean, but a waterfall's steps are timed one by one.
    for slow in requests["slowest"]:
        steps_ns = sum(step["ns"] for step in slow["waterfall"] if step["depth"] == 0)
        assert steps_ns == pytest.approx(slow["ns"], rel=0.01)
    assert causes[0]["type"] != "unseen"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", SERVERS)
def test_requests_agree_with_the_client_and_their_causes_add_up(record, name):
    start, client = SERVERS[name]
    with start() as server:
        assert_report_agrees(server, client, record)


def test_requests_through_a_tls_proxy_agree_with_the_client_and_add_up(record):
    with Gunicorn() as backend, Nginx(f"proxy_pass http://{HOST}:{backend.port};") as nginx:
        assert_report_agrees(nginx, by_tls, record)
