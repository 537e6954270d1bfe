"""Faults in the code and settings of applications."""

from score.case import Cause, fault
from score.clients import http
from score.programs import Program, backend, go, gunicorn, nginx
from score.run import Run

PROFILE_PAGE = r"""
require "socket"

def cached_profile
  cache = (Thread.current[:cache] ||= TCPSocket.new("127.0.0.1", 11311))
  cache.setsockopt(:TCP, :NODELAY, %s)
  cache.write("get profile:7")
  cache.write("\r\n")
  cache.gets
end

run ->(env) { cached_profile; [200, { "Content-Length" => "2" }, ["ok"]] }
"""


@fault(Cause("network|poll", r"\b11311\b"))
def puma_splits_cache_command_under_nagle(run: Run) -> None:
    run.start(Program("memcached -l 127.0.0.1 -p 11311 -t 1", port=11311))
    files = {"config.ru": PROFILE_PAGE % run.pick("false", "true")}
    app = run.start(Program("puma -q -e production -t 4:4 -b tcp://127.0.0.1:8000", files))
    run.load(http(), clients=3, pause_s=0.02)
    run.record(app, warm_up_s=1)


EXCHANGE = """
package main

import ("io"; "net/http"; "os"; "sync"; "time")

var tableLock sync.RWMutex
var table []byte

func download() []byte {
    answer, err := http.Get("http://127.0.0.1:7420/")
    if err != nil { panic(err) }
    defer answer.Body.Close()
    body, _ := io.ReadAll(answer.Body)
    return body
}

func reloadRates(lockFirst bool) {
    for {
        if lockFirst { tableLock.Lock() }
        fresh := download()
        if !lockFirst { tableLock.Lock() }
        table = fresh
        tableLock.Unlock()
        time.Sleep(60 * time.Millisecond)
    }
}

func convertAmount(w http.ResponseWriter, r *http.Request) {
    tableLock.RLock()
    rates := table
    tableLock.RUnlock()
    w.Write(rates)
}

func main() {
    go reloadRates(os.Args[1] == "lock-first")
    panic(http.ListenAndServe("127.0.0.1:8000", http.HandlerFunc(convertAmount)))
}
"""


@fault(Cause("lock", "convertAmount", "reloadRates"))
def go_reloads_rates_under_write_lock(run: Run) -> None:
    run.start(backend(0.12, port=7420))
    app = run.start(go(EXCHANGE, run.pick("lock-first", "download-first")))
    run.load(http(), clients=5, pause_s=0.025)
    run.record(app)


ACCOUNTS = """
const crypto = require("crypto");

function deriveBackupKey() {
  if (process.argv[2] === "sync") crypto.pbkdf2Sync("phrase", "salt", 600000, 32, "sha512");
}

setInterval(deriveBackupKey, 900);
require("http").createServer((request, response) => response.end("ok")).listen(8000, "127.0.0.1");
"""


@fault(Cause("cpu", "deriveBackupKey|(?i:pbkdf2)"))
def node_timer_derives_key_in_event_loop(run: Run) -> None:
    app = run.start(Program(f"node app.js {run.pick('sync', 'never')}", {"app.js": ACCOUNTS}))
    run.load(http(), clients=6, pause_s=0.04)
    run.record(app)


BASKET = """<?php
session_id("shopper");
session_start(["read_and_close" => %s, "save_path" => __DIR__]);
file_get_contents("http://127.0.0.1:7433/");
echo "ok";
"""

FPM = """
[global]
error_log = fpm.log
[shop]
listen = 127.0.0.1:9100
pm = static
pm.max_children = 8
"""


@fault(Cause("lock", "sess_shopper"))
def php_tabs_share_one_session_file(run: Run) -> None:
    run.start(backend(0.012, port=7433))
    files = {"fpm.conf": FPM, "basket.php": BASKET % run.pick("false", "true")}
    app = run.start(Program("php-fpm8.2 -F -p $PWD -y fpm.conf", files, 9100))
    script = f"fastcgi_param SCRIPT_FILENAME {app.folder}/basket.php;"
    method = "fastcgi_param REQUEST_METHOD GET;"
    run.start(nginx(f"location / {{ fastcgi_pass 127.0.0.1:9100; {script} {method} }}"))
    run.load(http(), clients=6, pause_s=0.02)
    run.record(app)


AUDITED = """
import logging
from aiohttp import web

logging.basicConfig(filename="%s", level=logging.INFO)

def append_audit_trail():
    logging.info("viewed %%s", "field=value " * 250)

async def show_patient(request):
    append_audit_trail()
    return web.Response(text="ok")

app = web.Application()
app.router.add_get("/", show_patient)
web.run_app(app, host="127.0.0.1", port=8000, access_log=None)
"""

FORWARDER = """
import os, time
trail = os.open("trail", os.O_RDONLY)
while os.read(trail, 4096):
    time.sleep(%s)
"""


@fault(Cause("pipe", "append_audit_trail"))
def aiohttp_audit_log_fills_its_pipe(run: Run) -> None:
    run.shell("mkfifo -m 666 trail")
    run.write({"forwarder.py": FORWARDER % run.pick(0.02, 0)})
    run.spawn("python3 forwarder.py")
    app = run.start(Program("python3 app.py", {"app.py": AUDITED % (run.folder / "trail")}))
    run.load(http(), clients=4, pause_s=0.02)
    run.record(app)


RESOLVER = r"""
import socket, threading

def answer(query, client):
    record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1"
    server.sendto(query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + query[12:] + record, client)

server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
while True:
    threading.Timer(%s, answer, server.recvfrom(512)).start()
"""

SHIPPING = """
import socket, time

def locate_carrier():
    return socket.gethostbyname("carrier.test")

def book_with_retries(address):
    for port in (%d, 7451):
        try:
            return socket.create_connection((address, port)).close()
        except ConnectionRefusedError:
            time.sleep(0.03)

def handle():
    book_with_retries(locate_carrier())
"""


# A prediction is for one cause, so it cannot be compared with a run that lacks both.
@fault(
    Cause("network|poll", "locate_carrier", r":53\b|getaddrinfo|gethostbyname|DNS"),
    Cause("sleep", "book_with_retries"),
    removable=False,
)
def gunicorn_resolves_slowly_and_backs_off(run: Run) -> None:
    run.write({"resolver.py": RESOLVER % run.pick(0.04, 0), "resolv": "nameserver 127.0.0.1\n"})
    run.shell("mount --bind resolv /etc/resolv.conf")
    run.spawn("python3 resolver.py")
    run.shell("timeout 60 sh -c 'until ss -Hlun | grep -q :53; do sleep 0.05; done'")
    run.start(backend(0, port=7451))
    app = run.start(gunicorn(SHIPPING % run.pick(7450, 7451), "--workers 4"))
    run.load(http(), clients=3, pause_s=0.03)
    run.record(app, warm_up_s=1)
