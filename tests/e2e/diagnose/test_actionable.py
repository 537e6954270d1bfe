"""The first finding for a real server says what to change, and a healthy server is told so."""

import re
import sys

import pytest
from harness import MS, ROOT
from pytest import approx
from servers import HOST, free_port, output_of
from toolchains import NEWEST_NODE, node
from web_servers import Gunicorn, Nginx, load

APP = """
import urllib.request

def fetch_price():
    return urllib.request.urlopen("http://127.0.0.1:PORT/sleep/31").read()

def app(environ, start_response):
    start_response("200 OK", [("Content-Length", "2")])
    return [fetch_price()]
"""

NODE_SERVER = """
const http = require("http"), crypto = require("crypto");
function hashPassword() { return crypto.pbkdf2Sync("a", "b", 200000, 32, "sha512"); }
http.createServer((request, reply) => {
  if (request.url === "/hash") { hashPassword(); return reply.end("ok"); }
  http.get(`http://127.0.0.1:${process.argv[3]}/sleep/300`,
           (answer) => answer.resume().on("end", () => reply.end("ok")));
}).listen(process.argv[2], "127.0.0.1", () => console.log("ready"));
"""


@pytest.fixture
def backend(spawn):
    port = free_port()
    spawn(sys.executable, ROOT / "tests/workloads/python/turn_server.py", f"{HOST}:{port}").ready()
    return port


@pytest.fixture
def under_load(record):
    def run(pid, port, **how):
        recording = record("-p", pid)
        load(port, **how)
        return recording.stop()

    return run


@pytest.fixture
def node_server(spawn, backend, tmp_path):
    (tmp_path / "server.js").write_text(NODE_SERVER)
    port = free_port()
    return spawn(node(NEWEST_NODE), tmp_path / "server.js", port, backend).ready().pid, port


def first_finding(capture):
    """But for a shortage of CPUs, which other programs may cause."""
    first = next(found for found in capture.json()["findings"] if found["kind"] != "runqueue")
    assert first["severity"] == "major" and not capture.json()["healthy"], capture.report()
    return first


def test_only_worker_is_never_free_and_its_own_frame_and_peer_are_named(backend, under_load):
    with Gunicorn(app=APP.replace("PORT", str(backend))) as server:
        capture = under_load(server.pid, server.port, clients=12, each=4)
    first, text = first_finding(capture), capture.report()
    assert (first["kind"], first["resource"]) == ("network", f"{HOST}:{backend}")
    assert first["request_ns"] == capture.json()["requests"]["causes"][0]["request_ns"]
    assert first["queued_ns"] > 7 * first["own_ns"]
    assert re.search(r"The only worker is busy (9\d|100)% .* and (9|10|11) requests queue", text)
    assert first["source"]["function"] == "fetch_price" and "app > fetch_price > " in text


def test_backend_that_an_event_loop_awaits_is_named_by_address(node_server, backend, under_load):
    first = first_finding(under_load(*node_server, clients=3, each=2))
    assert (first["kind"], first["resource"]) == ("network", f"{HOST}:{backend}")
    assert first["request_ns"] == approx(300 * MS, rel=0.15)


def test_handler_that_computes_is_said_to_block_the_event_loop(node_server, under_load):
    first = first_finding(under_load(*node_server, clients=3, each=3, path="/hash"))
    assert (first["kind"], first["source"]["function"]) == ("cpu", "hashPassword")
    assert "blocks the event loop" in first["advice"]


def test_bars_agree_with_a_finding_about_goroutines(spawn, backend, under_load, tmp_path):
    program, port = tmp_path / "limited", free_port()
    output_of(["go", "build", "-o", program, ROOT / "tests/workloads/go/limited.go"], timeout=300)
    server = spawn(program, f"{HOST}:{port}", f"http://{HOST}:{backend}/sleep/50").ready()
    capture = under_load(server.pid, port, clients=12, each=3, keep_alive=True)
    assert "MaxConnsPerHost" in first_finding(capture)["advice"]
    assert float(re.search(r"  blocked +([\d.]+)%", capture.report())[1]) > 50


def test_writer_that_backs_off_names_the_database_and_its_holder(spawn, record, tmp_path):
    begin = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=60);"
        "{}; db.execute('BEGIN IMMEDIATE'); {}; input()"
    )
    ready, path = "print('ready', flush=True)", tmp_path / "shop.db"
    holder = spawn(sys.executable, "-c", begin.format("0", ready), path).ready()
    writer = spawn(sys.executable, "-c", begin.format(ready, "0"), path).ready()
    first = first_finding(record("-p", writer.pid, "-d", 1).wait())
    assert (first["kind"], first["resource"]) == ("lock", str(path))
    assert first["chain"][0]["pid"] == holder.pid


def test_busy_server_with_room_to_spare_is_healthy(under_load):
    with Nginx() as server:
        capture = under_load(server.pid, server.port, clients=2, each=1000, keep_alive=True)
    assert capture.json()["healthy"], capture.report()
    assert "healthy" in capture.report() and "add CPUs" not in capture.report()
