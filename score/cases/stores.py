"""PostgreSQL, PgBouncer, MariaDB, Redis and memcached."""

import socket

from score.case import Cause, fault, healthy
from score.clients import line, mariadb, postgres
from score.programs import MariaDB, Postgres, Program, Redis
from score.run import Run


def postgres_with_stock(run: Run) -> Postgres:
    server = run.start(Postgres("-c", "fsync=off"))
    server.sql("CREATE TABLE stock(id int PRIMARY KEY, n int)")
    server.sql("INSERT INTO stock SELECT generate_series(0, 99), 0")
    return server


@fault(Cause("lock", "XactLockTableWait|heap_lock_tuple|LockTuple|row lock"), quick=True)
def postgres_hot_row(run: Run) -> None:
    server = postgres_with_stock(run)
    for client in range(6):
        update = f"UPDATE stock SET n = n + 1 WHERE id = {run.pick(0, client)}"
        run.load(postgres(f"{update}; SELECT pg_sleep(0.01)"), pause_s=0.01)
    run.record(server)


@fault(Cause("lock", "LockRelationOid|table lock"))
def postgres_locked_table(run: Run) -> None:
    server = postgres_with_stock(run)
    mode = run.pick("ACCESS EXCLUSIVE", "ACCESS SHARE")
    run.load(postgres(f"LOCK stock IN {mode} MODE; SELECT pg_sleep(0.15)"), pause_s=0.05)
    run.load(postgres("SELECT n FROM stock WHERE id = 1"), clients=8)
    run.record(server)


@healthy()
def postgres_busy_with_reads(run: Run) -> None:
    server = postgres_with_stock(run)
    run.load(postgres("SELECT n FROM stock WHERE id = 1"), clients=8, pause_s=0.005)
    run.record(server)


@healthy(quick=True)
def postgres_with_idle_sessions(run: Run) -> None:
    server = postgres_with_stock(run)
    run.load(postgres("SELECT 1"), clients=20, pause_s=600)
    run.record(server)


@fault(Cause("network|condition", r":5432\b", queued=True))
def pgbouncer_pool_of_one(run: Run) -> None:
    run.start(Postgres())
    settings = f"""
[databases]
postgres = host=127.0.0.1 user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {run.pick(1, 12)}
"""
    pooler = run.start(Program("pgbouncer pool.ini", {"pool.ini": settings}, port=6432))
    run.load(postgres("SELECT pg_sleep(0.01)", port=6432), clients=12)
    run.record(pooler)


@fault(Cause("lock", "lock_wait|row lock"))
def mariadb_hot_row(run: Run) -> None:
    server = run.start(MariaDB("--innodb-flush-log-at-trx-commit=0"))
    mariadb("CREATE TABLE stock(id int PRIMARY KEY, n int)")()()
    mariadb("INSERT INTO stock SELECT seq, 0 FROM seq_0_to_9")()()
    for client in range(6):
        update = f"UPDATE stock SET n = n + 1 + SLEEP(0.01) WHERE id = {run.pick(0, client)}"
        run.load(mariadb(update), pause_s=0.01)
    run.record(server)


@fault(Cause("cpu", "keysCommand"))
def redis_scans_all_keys(run: Run) -> None:
    server = run.start(Redis("--enable-debug-command", "yes"))
    line("DEBUG POPULATE 300000", 6379)()()
    run.load(line(run.pick("KEYS nothing*", "EXISTS nothing"), 6379), pause_s=0.04)
    run.load(line("EXISTS key:1", 6379), clients=6, pause_s=0.01)
    run.record(server)


@fault(Cause("disk", "appendonly"))
def redis_syncs_each_write(run: Run) -> None:
    disk = run.new_disk()
    syncing = ("--appendonly", "yes", "--appendfsync", run.pick("always", "no"))
    server = run.start(Redis("--dir", str(disk), *syncing))
    run.slow_disk(server, disk, operations=100)
    run.load(line("INCR visits", 6379), clients=4, pause_s=0.01)
    run.record(server)


@healthy()
def redis_with_blocked_clients(run: Run) -> None:
    server = run.start(Redis())
    for _ in range(10):
        subscriber = run.enter_context(socket.create_connection(("127.0.0.1", 6379)))
        subscriber.sendall(b"SUBSCRIBE news\r\n")
    run.load(line("BLPOP jobs 0", 6379), clients=4, pause_s=0.002)
    run.load(line("RPUSH jobs job", 6379), pause_s=0.2)
    run.load(line("PUBLISH news hello", 6379), pause_s=0.3)
    run.load(line("INCR visits", 6379), clients=4, pause_s=0.005)
    run.record(server)


@healthy()
def memcached_busy(run: Run) -> None:
    server = run.start(Program("memcached -l 127.0.0.1", port=11211))
    run.load(line("get page", 11211), clients=8, pause_s=0.002)
    run.record(server)
