"""Queries as requests, and the database tools, on real servers."""

import re
import time
from collections import Counter

import pytest
from databases import MariaDB, OwnPostgres
from harness import MS, wallprof, workload
from probing import Tracing

LONG = "SELECT 1 AS a" + "".join(f", id AS column_{n}" for n in range(100)) + " FROM stock"
HUGE = "SELECT " + ", ".join(f"id AS column_{n}" for n in range(600)) + " FROM stock"
UPDATE = "UPDATE stock SET amount = ? WHERE id = ?"


def stocked(server, engine, sleep):
    with server:
        client = server.connect()
        assert not client.query("CREATE TABLE stock (id int PRIMARY KEY, amount int)")
        assert not client.query("INSERT INTO stock VALUES (1, 10), (2, 20)")
        client.close()
        server.engine, server.sleep = engine, sleep
        yield server


@pytest.fixture(scope="module")
def postgres():
    yield from stocked(OwnPostgres("-c", "fsync=off"), "postgres", "pg_sleep")


@pytest.fixture(scope="module")
def mysql():
    yield from stocked(MariaDB(), "mysql", "sleep")


@pytest.fixture(params=["postgres", "mysql"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connect(server):
    clients = []

    def open_one():
        clients.append(server.connect())
        return clients[-1]

    yield open_one
    for client in clients:
        client.close()


@pytest.fixture
def trace(started):
    def start(*arguments):
        started.append(Tracing(*arguments))
        return started[-1]

    return start


def settle(*clients):
    """MySQL answers a query before its call returns; it has returned once a ping is answered."""
    for client in clients:
        if hasattr(client, "ping"):
            client.ping()


def counts(report):
    return {row["label"]: row["count"] for row in report["requests"]["labels"]}


def test_every_query_is_counted_under_its_text_without_literals(server, connect, record):
    early = connect()
    early.prepare("SELECT amount FROM stock WHERE id = 2")
    recording = record("-p", server.pid, "--request", server.engine)
    early.execute(7)
    later = [connect() for _ in range(5)]
    for number, client in enumerate(later):
        for text in ("BEGIN", f"UPDATE stock SET amount = {number} WHERE id = 1", "COMMIT"):
            assert not client.query(text)
    assert not early.query("SELECT 'swordfish' /* hunter2 */ FROM stock WHERE id IN (1, 2, 3)")
    assert early.query("SELECT missing FROM stock")
    assert not early.query(LONG) and not early.query(HUGE)
    settle(early, *later)
    capture = recording.stop()

    assert 2000 > len(LONG) > 1500
    assert counts(capture.json()) == {
        "SELECT amount FROM stock WHERE id = ?": 7,
        "BEGIN": 5,
        UPDATE: 5,
        "COMMIT": 5,
        "SELECT ? FROM stock WHERE id IN (?, ...)": 1,
        "SELECT missing FROM stock": 1,
        LONG.replace("1 AS a", "? AS a"): 1,
        HUGE[:8192].strip() + " [cut]": 1,
    }
    assert not re.search(b"swordfish|hunter2", capture.path.read_bytes())


OTHER_QUOTING = {
    "postgres": {"SET standard_conforming_strings = off": r"SELECT 'a\' swordfish '"},
    "mysql": {
        "SET sql_mode = NO_BACKSLASH_ESCAPES": r"SELECT 'c:\', ' swordfish '",
        "SET sql_mode = ANSI_QUOTES": r"""SELECT 1 AS "a\", '" swordfish '""",
        "SET sql_mode = MSSQL": "SELECT 1 AS [it's], ' swordfish '",
    },
}


def test_no_literal_is_kept_under_other_quoting(server, connect, record):
    client = connect()
    recording = record("-p", server.pid, "--request", server.engine)
    for setting, query in OTHER_QUOTING[server.engine].items():
        assert not client.query(setting) and not client.query(query)
    settle(client)
    capture = recording.stop()
    cut = [label for label in counts(capture.json()) if label.endswith(" [cut]")]
    assert b"swordfish" not in capture.path.read_bytes()
    assert len(cut) == len(OTHER_QUOTING[server.engine])


def test_literals_are_kept_on_request(server, connect, record):
    client = connect()
    recording = record("-p", server.pid, "--request", server.engine, "--literals")
    client.query("SELECT 'swordfish'")
    settle(client)
    report = recording.stop().json()
    assert counts(report) == {"SELECT ?": 1}
    assert report["requests"]["slowest"][0]["label"] == "SELECT 'swordfish'"


@pytest.mark.parametrize("idle", [False, True], ids=["holder_runs", "holder_idles"])
def test_wait_for_a_row_names_the_blocking_query(server, connect, record, idle):
    holder, waiter = connect(), connect()
    recording = record("-p", server.pid, "--request", server.engine)
    holder.query("BEGIN")
    holder.query("UPDATE stock SET amount = amount + 1 WHERE id = 1")
    waiter.begin_query("UPDATE stock SET amount = 5 WHERE id = 1")
    if idle:
        time.sleep(0.6)
    else:
        holder.query(f"SELECT {server.sleep}(0.6)")
    holder.query("COMMIT")
    assert not waiter.answer()
    settle(holder, waiter)
    capture = recording.stop()

    [slow] = [each for each in capture.json()["requests"]["slowest"] if each["label"] == UPDATE]
    wait, locking = slow["findings"][0], "UPDATE stock SET amount = amount + ? WHERE id = ?"
    # Debian's InnoDB has no symbols to tell its waits apart by.
    unnamed = (server.engine, wait["kind"]) == ("mysql", "condition")
    assert wait["resource"] == "row lock" or unnamed
    blocker = wait["blocker"]
    assert blocker["tid"] == wait["chain"][0]["tid"] != slow["tid"]
    assert blocker["pid"] == getattr(holder, "pid", server.pid)
    expected = (locking, []) if idle else (f"SELECT {server.sleep}(?)", [locking])
    assert (blocker["label"], blocker["earlier"], blocker["idle"]) == (*expected, idle)
    assert f"{'transaction after' if idle else 'that transaction'}: {locking}" in capture.report()


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_counts_equal_those_of_pgbench(postgres, record, tmp_path, protocol):
    script = tmp_path / "script"
    script.write_text("\\set id random(1, 2)\nSELECT amount FROM stock WHERE id = :id;\n")
    recording = record("-p", postgres.pid, "--request", "postgres")
    postgres.pgbench("-M", protocol, "-c", 4, "-t", 500, "-f", script)
    text = f"SELECT amount FROM stock WHERE id = {'?' if protocol == 'simple' else '$1'}"
    prepares = {f"[prepare] {text}": 4} if protocol == "prepared" else {}
    assert counts(recording.stop().json()) == {text: 2000, **prepares}


def test_dbslower_prints_only_the_slow_queries(server, connect, trace):
    tool = trace("dbslower", server.engine, "-p", server.pid, "-m", 150)
    client = connect()
    client.query("SELECT 1")
    start = time.monotonic()
    client.query(f"SELECT {server.sleep}(0.2),\n'\x1b[2J'")
    settle(client)
    took_ms = 1000 * (time.monotonic() - start)
    titles, row = tool.stop().splitlines()
    assert titles == "TIME(s)        PID           MS QUERY"
    _, pid, milliseconds, query = row.split(maxsplit=3)
    assert int(pid) == getattr(client, "pid", server.pid)
    assert 199 <= float(milliseconds) <= took_ms + 50
    assert query == f"SELECT {server.sleep}(0.2),\\x0a'\\x1b[2J'"


def test_dbstat_counts_each_query(server, connect, trace):
    tool = trace("dbstat", server.engine, "-u", "--json", "-p", server.pid, server.pid)
    client = connect()
    client.prepare("SELECT amount FROM stock")
    client.execute(40)
    client.query(f"SELECT {server.sleep}(0.1)")
    settle(client)
    [histogram] = tool.lines()[0]["histograms"]
    assert (histogram["count"], histogram["unit"]) == (41, "usecs")
    assert histogram["total_ns"] > 100 * MS


def test_mysqld_qslower_shows_prepared_statements(mysql, trace):
    client = mysql.connect()
    client.prepare("SELECT amount FROM stock")
    tool = trace("mysqld_qslower", "--json", mysql.pid, 0)
    client.execute(3)
    settle(client)
    assert Counter(row["query"] for row in tool.lines()) == {"SELECT amount FROM stock": 3}
    client.close()


def test_server_is_well_after_wallprof_is_killed(server, connect, record):
    client = connect()
    recording = record("-p", server.pid, "--request", server.engine)
    client.begin_query(f"SELECT {server.sleep}(0.2)")
    recording.kill()
    assert not client.answer()
    assert not client.query("SELECT 1") and not connect().query("SELECT 1")


@pytest.mark.parametrize(
    "engine, missing", [("postgres", "pgstat_report_activity"), ("mysql", "dispatch_command")]
)
def test_program_that_is_no_server_gets_an_error_that_says_what_is_missing(spawn, engine, missing):
    program = spawn(workload("timed_calls")).ready()
    assert missing in wallprof("dbslower", engine, "-p", program.pid, status=1).stderr


def test_unknown_database_is_a_usage_error():
    assert "give mysql or postgres" in wallprof("dbstat", "oracle", status=2).stderr
