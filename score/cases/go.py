"""A Go service, and etcd."""

from pathlib import Path

from score.case import Cause, fault, healthy
from score.clients import http
from score.programs import Program, Redis, backend, go
from score.run import Run

SHOP = """
package main

import ("crypto/sha256"; "flag"; "io"; "net"; "net/http"; "sync"; "time")

var (
    connections = flag.Int("connections", 0, "")
    locking     = flag.Bool("locking", false, "")
    subscribers = flag.Int("subscribers", 0, "")
    delay       = flag.Duration("delay", 0, "")
    client      http.Client
    stock       sync.Mutex
    page        = make([]byte, 4096)
)

func quote() {
    reply, err := client.Get("http://127.0.0.1:9000/")
    if err != nil { panic(err) }
    io.Copy(io.Discard, reply.Body)
    reply.Body.Close()
}

func reserve() {
    if *locking { stock.Lock(); defer stock.Unlock() }
    quote()
}

func render() { for i := 0; i < 300; i++ { sha256.Sum256(page) } }

//go:noinline
func settle() { time.Sleep(*delay) }

func subscribe() {
    connection, err := net.Dial("tcp", "127.0.0.1:6379")
    if err != nil { panic(err) }
    io.WriteString(connection, "SUBSCRIBE news\\r\\n")
    io.Copy(io.Discard, connection)
}

func main() {
    flag.Parse()
    client.Transport = &http.Transport{MaxConnsPerHost: *connections, MaxIdleConnsPerHost: 100}
    for i := 0; i < *subscribers; i++ { go subscribe() }
    go func() { for range time.Tick(100 * time.Millisecond) {} }()
    routes := map[string]func(){"/quote": quote, "/reserve": reserve, "/render": render,
        "/checkout": func() { quote(); settle() }, "/ping": func() {}}
    http.ListenAndServe("127.0.0.1:8000", http.HandlerFunc(
        func(w http.ResponseWriter, r *http.Request) { routes[r.URL.Path](); w.Write(page[:2]) }))
}
"""


@fault(Cause("channel|condition|lock", r"Transport\)\.getConn"))
def go_two_connections_a_host(run: Run) -> None:
    run.start(backend(0.02))
    app = run.start(go(SHOP, f"-connections {run.pick(2, 0)}"))
    run.load(http("/quote"), clients=12)
    run.record(app)


@fault(Cause("lock", r"main\.reserve", behind=Cause("network", r":9000\b")))
def go_lock_among_subscribers(run: Run) -> None:
    run.start(Redis())
    run.start(backend(0.01))
    app = run.start(go(SHOP, f"-subscribers 50 -locking={run.faulty}"))
    run.load(http("/reserve"), clients=8)
    run.record(app)


@fault(Cause("throttled", "-limited"))
def go_cpu_quota(run: Run) -> None:
    app = run.start(go(SHOP))
    if run.faulty:
        run.cgroup(app).set_quota(10_000)
    run.load(http("/render"), clients=4, pause_s=0.03)
    run.record(app)


@fault(Cause("runqueue", "sha1sum"))
def go_noisy_neighbour(run: Run) -> None:
    app = run.start(go(SHOP))
    cpu = run.shell("taskset -pc $$").split()[-1].replace("-", ",").split(",")[0]
    run.shell(f"taskset -apc {cpu} {app.pid}")
    for _ in range(run.pick(5, 0)):
        run.spawn(f"taskset -c {cpu} nice -n -3 sha1sum /dev/zero")
    run.load(http("/render"), clients=2, pause_s=0.04)
    run.record(app)


@fault(Cause("network", r":9000\b"), Cause("sleep", r"main\.settle"), removable=False)
def go_two_faults(run: Run) -> None:
    run.start(backend(0.04))
    app = run.start(go(SHOP, "-delay 30ms"))
    run.load(http("/checkout"), clients=6)
    run.record(app)


@healthy()
def go_with_subscribers(run: Run) -> None:
    run.start(Redis())
    app = run.start(go(SHOP, "-subscribers 50"))
    run.load(http("/ping"), clients=8, pause_s=0.01)
    run.record(app)


def etcd(data: Path, options: str = "") -> Program:
    clients, peers = "http://127.0.0.1:2379", "http://127.0.0.1:2380"
    urls = f"--listen-client-urls {clients} --advertise-client-urls {clients}"
    urls += f" --listen-peer-urls {peers} --initial-advertise-peer-urls {peers}"
    timers = "--heartbeat-interval 20 --election-timeout 100"
    cluster = f"--initial-cluster default={peers} --data-dir {data}/etcd"
    return Program(f"etcd {urls} {timers} {cluster} {options}", port=2379)


PUT = http("/v3/kv/put", 2379, body='{"key": "a2V5", "value": "dmFsdWU="}')


@fault(Cause("disk", r"\.wal\b"))
def etcd_syncs_to_slow_disk(run: Run) -> None:
    disk = run.new_disk()
    server = run.start(etcd(disk, run.pick("", "--unsafe-no-fsync")))
    PUT()()
    run.slow_disk(server, disk, operations=100)
    run.load(PUT, clients=4, pause_s=0.01)
    run.record(server)


@healthy()
def etcd_without_clients(run: Run) -> None:
    server = run.start(etcd(run.folder))
    PUT()()
    run.record(server)
