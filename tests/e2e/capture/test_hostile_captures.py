"""A capture from a stranger, and the files that a stranger puts beside one."""

import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import MS, wallprof
from recorder_checks import error_line
from synthetic import Synthetic

pytestmark = pytest.mark.clockless

JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
MANY = "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"


@pytest.fixture
def capture(tmp_path):
    made = Synthetic(tmp_path / "sent.wallprof")
    made.wait(made.thread("worker"), 5 * MS, "main;nap")
    return made.finish()


@pytest.mark.parametrize("name", ["precious", "precious-journal"])
def test_a_journal_cannot_have_another_file_deleted(capture, tmp_path, name):
    for file in ("precious", "precious-journal"):
        (tmp_path / file).write_text("kept")
    # SQLite's rollback journal, with no pages, and the name of a "super-journal" at its end.
    victim, pages = bytes(tmp_path / name), capture.path.stat().st_size // 4096
    header = (JOURNAL_MAGIC + struct.pack(">5I", 0, 0, pages, 512, 4096)).ljust(516, b"\0")
    ending = victim + struct.pack(">II", len(victim), sum(victim)) + JOURNAL_MAGIC
    Path(f"{capture.path}-journal").write_bytes(header + ending)

    wallprof("report", capture.path, status=None)
    assert (tmp_path / name).read_text() == "kept"


def test_the_journal_of_a_writer_killed_in_a_commit_is_rolled_back(capture):
    before = capture.report()
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.execute('PRAGMA cache_size = 1'); db.execute('DELETE FROM events');"
        "db.execute('INSERT INTO notes VALUES (9, zeroblob(500000))'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, capture.path], check=True)
    assert capture.path.stat().st_size > 200_000
    assert capture.report() == before


@pytest.mark.parametrize("ending", ["journal", "wal"])
def test_a_fifo_beside_a_capture_is_not_waited_for(capture, ending):
    before = capture.report()
    os.mkfifo(f"{capture.path}-{ending}")
    assert capture.report() == before


SWOLLEN = {
    "computed column": "DROP TABLE notes; CREATE TABLE notes (id INTEGER PRIMARY KEY, "
    f"text AS (id || hex(zeroblob(400000)))); {MANY} INSERT INTO notes SELECT i FROM n",
    "more text than fits": "DROP TABLE notes; CREATE TABLE notes (id INTEGER PRIMARY KEY); "
    f"{MANY} INSERT INTO notes SELECT i FROM n; "
    f"ALTER TABLE notes ADD text DEFAULT '{'x' * 400_000}'",
}


@pytest.mark.parametrize("reason", SWOLLEN)
def test_a_small_capture_that_swells_when_read_is_refused(capture, reason):
    with closing(sqlite3.connect(capture.path)) as db:
        db.executescript(SWOLLEN[reason])
    error_line(wallprof("report", capture.path, status=1), capture.path, reason)
