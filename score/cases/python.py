"""gunicorn and aiohttp."""

from score.case import Cause, fault, healthy
from score.clients import http
from score.programs import Postgres, Program, backend, gunicorn
from score.run import Run

FETCH = """
import http.client, threading, time

def fetch_price():
    connection = http.client.HTTPConnection("127.0.0.1", 9000)
    connection.request("GET", "/")
    connection.getresponse().read()
"""


@fault(Cause("network", r":9000\b", "fetch_price"), quick=True)
def gunicorn_slow_backend(run: Run) -> None:
    run.start(backend(run.pick(0.03, 0)))
    app = run.start(gunicorn(FETCH))
    run.load(http("/fetch_price"), clients=8, pause_s=0.05)
    run.record(app)


@fault(Cause("network", r":9000\b", "fetch_price"), removable=False)
def gunicorn_stuck_throughout(run: Run) -> None:
    run.start(backend(600))
    app = run.start(gunicorn(FETCH, "--workers 2 --threads 2"))
    run.load(http("/fetch_price"), clients=8)
    run.record(app, warm_up_s=0.8)


@fault(Cause("lock", "reserve", behind=Cause("network", r":9000\b")))
def gunicorn_lock_across_call(run: Run) -> None:
    run.start(backend(0.015))
    source = f"""{FETCH}
import contextlib
stock = {run.pick("threading.Lock()", "contextlib.nullcontext()")}

def reserve():
    with stock:
        fetch_price()
"""
    app = run.start(gunicorn(source, "--threads 8"))
    run.load(http("/reserve"), clients=8, pause_s=0.03)
    run.record(app)


@fault(Cause("network", r":5432\b", "load_items"))
def gunicorn_query_in_loop(run: Run) -> None:
    run.start(Postgres()).sql("CREATE TABLE items AS SELECT generate_series(1, 5000) AS id")
    source = f"""
import psycopg2
cursor = psycopg2.connect("host=127.0.0.1 user=postgres").cursor()

def load_items():
    for ids in {run.pick("[[n] for n in range(80)]", "[list(range(80))]")}:
        cursor.execute("SELECT * FROM items WHERE id = ANY(%s)", [ids])
"""
    app = run.start(gunicorn(source))
    run.load(http("/load_items"), clients=2, pause_s=0.05)
    run.record(app)


@fault(Cause("pipe", "write_log"))
def gunicorn_logs_to_full_pipe(run: Run) -> None:
    run.write({"shipper.py": f"""
import time
with open("log", "rb", 0) as log:
    while log.read(4096):
        time.sleep({run.pick(0.01, 0)})
"""})
    run.shell("mkfifo -m 666 log")
    run.spawn("/usr/bin/python3 shipper.py")
    source = f"""
log = open("{run.folder}/log", "w")
def write_log(): print("x" * 8191, file=log, flush=True)
"""
    app = run.start(gunicorn(source))
    run.load(http("/write_log"), clients=4)
    run.record(app)


@fault(Cause("network", r":53\b", "find_shard"))
def gunicorn_slow_dns(run: Run) -> None:
    run.write({"resolv.conf": "nameserver 127.0.0.1\n", "dns.py": f"""
import socket, time
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
while True:
    query, client = server.recvfrom(512)
    time.sleep({run.pick(0.04, 0)})
    head = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
    record = bytes.fromhex("c00c 0001 0001 00000000 0004 7f000001")
    server.sendto(head + query[12:] + record, client)
"""})
    run.shell("mount --bind resolv.conf /etc/resolv.conf")
    run.spawn("/usr/bin/python3 dns.py")
    run.shell("timeout 30 sh -c 'until ss -Hlun | grep -q :53; do sleep 0.02; done'")
    source = "import socket\ndef find_shard(): socket.getaddrinfo('shard.test', 80, socket.AF_INET)"
    app = run.start(gunicorn(source, "--workers 2"))
    run.load(http("/find_shard"), clients=2, pause_s=0.05)
    run.record(app)


@fault(Cause("sleep", "fetch_with_retry"), quick=True)
def gunicorn_backs_off(run: Run) -> None:
    run.start(backend(0))
    source = f"""{FETCH}
import socket

def fetch_with_retry():
    for attempt, port in enumerate({run.pick([9001, 9002, 9003, 9000], [9000])}):
        if socket.socket().connect_ex(("127.0.0.1", port)) == 0:
            return fetch_price()
        time.sleep(0.01 * 2 ** attempt)
"""
    app = run.start(gunicorn(source, "--threads 4"))
    run.load(http("/fetch_with_retry"), clients=3, pause_s=0.04)
    run.record(app)


@fault(Cause("network", r":9000\b", "send_order", advice="(?i)nagle|nodelay"))
def gunicorn_nagle(run: Run) -> None:
    run.start(backend(0))
    source = f"""
import socket
orders = socket.create_connection(("127.0.0.1", 9000))
orders.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, {run.pick(0, 1)})

def send_order():
    orders.sendall(b"GET / HTTP/1.1\\r\\n")
    orders.sendall(b"Host: orders\\r\\n\\r\\n")
    orders.recv(4096)
"""
    app = run.start(gunicorn(source))
    run.load(http("/send_order"), pause_s=0.005)
    run.record(app)


@fault(Cause("lock", r"\bGIL\b|interpreter lock", "rebuild_index"))
def gunicorn_interpreter_lock(run: Run) -> None:
    source = f"""
import os, threading

def rebuild_index():
    while {run.faulty}:
        sum(n * n for n in range(1000))

def start():
    threading.Thread(target=rebuild_index, daemon=True).start()

def handle():
    for _ in range(5):
        open("app.py").read()
"""
    app = run.start(gunicorn(source, "--threads 4"))
    http("/start")()()
    run.load(http(), clients=2)
    run.record(app)


@fault(Cause("child", "make_token"))
def gunicorn_forks_each_request(run: Run) -> None:
    source = f"""
import subprocess, uuid

def make_token():
    {run.pick('subprocess.run(["python3", "-c", "import uuid; uuid.uuid4()"])', "uuid.uuid4()")}
"""
    app = run.start(gunicorn(source))
    run.load(http("/make_token"), clients=2, pause_s=0.05)
    run.record(app)


@fault(Cause("lock", r"shop\.db"))
def gunicorn_sqlite_busy(run: Run) -> None:
    run.shell("sqlite3 shop.db 'CREATE TABLE orders(id)'; chmod 666 shop.db")
    run.write({"importer.py": f"""
import sqlite3, time
db = sqlite3.connect("shop.db", isolation_level=None, timeout=60)
while True:
    db.execute("BEGIN {run.pick("IMMEDIATE", "DEFERRED")}")
    time.sleep(0.2)
    db.execute("COMMIT")
    time.sleep(0.06)
"""})
    run.spawn("/usr/bin/python3 importer.py")
    source = f"""
import sqlite3

def add_order():
    db = sqlite3.connect("{run.folder}/shop.db", isolation_level=None, timeout=60)
    db.execute("PRAGMA synchronous = OFF")
    db.execute("INSERT INTO orders VALUES (1)")
"""
    app = run.start(gunicorn(source, "--workers 3"))
    run.load(http("/add_order"), clients=3, pause_s=0.04)
    run.record(app)


@fault(Cause("fault", r"catalog\.bin"))
def gunicorn_short_of_memory(run: Run) -> None:
    run.shell("head -c 128M /dev/zero > catalog.bin")
    source = f"""
import mmap, random
with open("{run.folder}/catalog.bin") as file:
    catalog = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
catalog.madvise(mmap.MADV_RANDOM)

def look_up():
    for _ in range(300):
        catalog[random.randrange(len(catalog))]
"""
    app = run.start(gunicorn(source))
    if run.faulty:
        run.cgroup(app, "memory").limit_memory(24 << 20)
        run.shell("sync catalog.bin; dd if=catalog.bin iflag=nocache count=0")
    run.load(http("/look_up"), clients=2)
    run.record(app)


@healthy()
def gunicorn_with_spare_workers(run: Run) -> None:
    app = run.start(gunicorn("import json\ndef handle(): json.dumps([0] * 500)", "--workers 4"))
    run.load(http(), clients=4)
    run.record(app)


def aiohttp(source: str) -> Program:
    main = """
async def route(request):
    await globals()[request.match_info["name"]]()
    return web.Response(text="ok")

async def ping():
    pass

app = web.Application()
app.router.add_get("/{name}", route)
web.run_app(app, host="127.0.0.1", port=8000, access_log=None)
"""
    imports = "import aiohttp, asyncio, functools, time\nfrom aiohttp import web\n"
    return Program("python3 app.py", {"app.py": imports + source + main})


@fault(Cause("sleep", "read_sensor"))
def aiohttp_blocking_call(run: Run) -> None:
    app = run.start(aiohttp(f"async def read_sensor(): time.sleep({run.pick(0.05, 0)})"))
    run.load(http("/read_sensor"), pause_s=0.05)
    run.load(http("/ping"), clients=6)
    run.record(app)


@fault(Cause("lock|condition|channel", r"Connector\.connect"))
def aiohttp_full_connector(run: Run) -> None:
    run.start(backend(0.02))
    app = run.start(aiohttp(f"""
@functools.cache
def session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit={run.pick(2, 100)}))

async def quote():
    async with session().get("http://127.0.0.1:9000/") as response:
        await response.read()
"""))
    run.load(http("/quote"), clients=12)
    run.record(app)


@healthy()
def aiohttp_with_long_polls(run: Run) -> None:
    app = run.start(aiohttp("""
news = asyncio.Condition()

async def subscribe():
    async with news:
        await news.wait()

async def publish():
    async with news:
        news.notify_all()
"""))
    run.load(http("/subscribe"), clients=10, pause_s=0.002)
    run.load(http("/publish"), pause_s=0.5)
    run.load(http("/ping"), clients=4)
    run.record(app)
