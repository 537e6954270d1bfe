"""Healthy servers, busy and idle."""

import socket
import time

from servers import HOST

from score.case import healthy
from score.clients import Request, http, postgres
from score.programs import Postgres, Program, Redis, nginx
from score.run import Run


def subscribe(run: Run, port: int, message: str) -> None:
    """Sends the message, and keeps the connection open to the end of the run."""
    run.enter_context(socket.create_connection((HOST, port))).sendall(message.encode())


@healthy()
def etcd_serves_reads_beside_watchers(run: Run) -> None:
    urls = "--listen-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380"
    command = f"etcd {urls} --advertise-client-urls http://127.0.0.1:2379"
    server = run.start(Program(command, port=2379))
    http("/v3/kv/put", 2379, body='{"key": "YQ==", "value": "Yg=="}')()()
    watch = '{"create_request": {"key": "Yw=="}}'
    head = f"POST /v3/watch HTTP/1.1\r\nHost: etcd\r\nContent-Length: {len(watch)}"
    for _ in range(5):
        subscribe(run, 2379, f"{head}\r\n\r\n{watch}")
    run.load(http("/v3/kv/range", 2379, body='{"key": "YQ=="}'), clients=3, pause_s=0.03)
    run.record(server)


POOLER = """
[databases]
postgres = host=127.0.0.1 port=5432 user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = 6432
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 10
"""


@healthy()
def pgbouncer_and_postgres_with_spare_connections(run: Run) -> None:
    database = run.start(Postgres())
    database.sql("CREATE TABLE seats (id int PRIMARY KEY)")
    database.sql("INSERT INTO seats SELECT generate_series(1, 5000)")
    pooler = run.start(Program("pgbouncer pooler.ini", {"pooler.ini": POOLER}, 6432))
    run.load(postgres("SELECT id FROM seats WHERE id = 77", 6432), clients=6, pause_s=0.02)
    run.record(pooler, database)


@healthy()
def redis_job_queue_is_empty(run: Run) -> None:
    server = run.start(Redis("--appendonly", "yes"))
    for number in range(6):
        subscribe(run, 6379, "BRPOP jobs 0\r\n")
        subscribe(run, 6379, f"SUBSCRIBE room{number}\r\n")
    run.record(server)


def download_slowly() -> None:
    with socket.socket() as phone:
        phone.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        phone.connect((HOST, 8000))
        phone.sendall(b"GET /episode HTTP/1.0\r\n\r\n")
        while phone.recv(16384):
            time.sleep(0.01)


def listener() -> Request:
    return download_slowly


@healthy()
def nginx_sends_podcasts_to_slow_phones(run: Run) -> None:
    run.shell("sysctl -w net.ipv4.tcp_wmem='4096 16384 65536'")
    server = run.start(nginx("", workers=2))
    (server.folder / "episode").write_bytes(bytes(1 << 20))
    (server.folder / "feed").write_text("<rss/>")
    run.load(listener, clients=4, pause_s=0.1, timed=False)
    run.load(http("/feed"), clients=2, pause_s=0.02)
    run.record(server)


SCOREBOARD = """
const streams = [];
setInterval(() => streams.forEach((stream) => stream.write(": heartbeat\\n\\n")), 400);

require("http").createServer((request, response) => {
  if (request.url === "/events") streams.push(response);
  else response.end(JSON.stringify({ watching: streams.length }));
}).listen(8000, "127.0.0.1");
"""


@healthy()
def node_scoreboard_keeps_event_streams_alive(run: Run) -> None:
    app = run.start(Program("node app.js", {"app.js": SCOREBOARD}))
    for _ in range(10):
        subscribe(run, 8000, "GET /events HTTP/1.1\r\nHost: scores\r\n\r\n")
    run.load(http("/score"), clients=4, pause_s=0.02)
    run.record(app, warm_up_s=1)
