"""Faults around servers whose own code is sound."""

import os

from score.case import Cause, fault
from score.clients import http, mariadb
from score.programs import MariaDB, Program, backend, nginx
from score.run import Run

HTTPD = """
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule filter_module /usr/lib/apache2/modules/mod_filter.so
LoadModule deflate_module /usr/lib/apache2/modules/mod_deflate.so
LoadModule env_module /usr/lib/apache2/modules/mod_env.so
ServerName localhost
Listen 127.0.0.1:8000
PidFile httpd.pid
ErrorLog errors
DocumentRoot .
StartServers 1
MinSpareThreads 5
MaxKeepAliveRequests 0
SetEnv force-gzip 1
SetOutputFilter DEFLATE
"""

PRICES = "".join(f"{row},{row * 7919 % 10007}\n" for row in range(6000))


@fault(Cause("throttled", "-limited"))
def apache_compresses_under_cpu_quota(run: Run) -> None:
    files = {"httpd.conf": HTTPD, "prices.csv": PRICES}
    server = run.start(Program("apache2 -d $PWD -f httpd.conf -DNO_DETACH", files))
    http("/prices.csv")()()
    group = run.cgroup(server)
    if run.faulty:
        group.set_quota(12_000)
    run.load(http("/prices.csv"), clients=3, pause_s=0.04)
    run.record(server)


BALANCER = """
global
    nbthread 1
    maxconn 100
defaults
    mode http
    timeout connect 5s
    timeout client 30s
    timeout server 30s
listen search
    bind 127.0.0.1:8000
    balance roundrobin
    server east 127.0.0.1:7461
    server west 127.0.0.1:7462
"""

LOSS = """
table ip cable {
    chain arriving {
        type filter hook input priority 0
        tcp dport 7462 tcp flags & psh == psh numgen inc mod 5 == 0 drop
    }
}
"""


@fault(Cause("network", r"\b7462\b"))
def haproxy_loses_packets_to_one_server(run: Run) -> None:
    run.start(backend(0.001, port=7461))
    run.start(backend(0.001, port=7462))
    proxy = run.start(Program("haproxy -db -f haproxy.cfg", {"haproxy.cfg": BALANCER}))
    if run.faulty:
        run.write({"loss.nft": LOSS})
        run.shell("nft -f loss.nft")
    run.load(http(), clients=6, pause_s=0.03)
    run.record(proxy)


@fault(Cause("runqueue", "transcode"))
def nginx_shares_its_cpu_with_transcoders(run: Run) -> None:
    cpu = max(os.sched_getaffinity(0))
    server = run.start(nginx("ssi on; ssi_types *;"))
    (server.folder / "prices.csv").write_text(PRICES)
    http("/prices.csv")()()
    pin = f"taskset -pc {cpu} $pid; renice 10 $pid"
    run.shell(f"for pid in $(pgrep -s {server.pid}); do {pin}; done")
    run.shell("cp /usr/bin/sha256sum transcode")
    for _ in range(run.pick(4, 0)):
        run.spawn(f"taskset -c {cpu} ./transcode /dev/zero")
    run.load(http("/prices.csv"), clients=4, pause_s=0.02)
    run.record(server)


@fault(Cause("lock|condition", "invoices|MDL_|(?i:metadata lock)"))
def mariadb_export_locks_invoices(run: Run) -> None:
    server = run.start(MariaDB())
    session = server.connect()
    for table in ("invoices", "archive"):
        session.query(f"CREATE TABLE {table} (id INT PRIMARY KEY, total INT)")
        session.query(f"INSERT INTO {table} VALUES (1, 40)")
    lock = f"LOCK TABLES {run.pick('invoices', 'archive')} WRITE"
    unlock = "echo 'UNLOCK TABLES;'"
    # The export holds the lock while it is busy on its own side, and the session is idle.
    run.write({"export.sh": f"while :; do echo '{lock};'; sleep 0.25; {unlock}; sleep 0.1; done"})
    run.spawn("sh -c 'sh export.sh | mariadb --no-defaults -h 127.0.0.1 shop'")
    run.load(mariadb("SELECT total FROM invoices WHERE id = 1"), clients=4, pause_s=0.03)
    run.record(server)
