"""Makes a long capture out of a short one, by repeating it in time."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

CLIPPED_START, CLIPPED_END = 1, 2
LAST_CLOSED_OUTCOME = 2
LEDGER = ("running_ns", "runnable_ns", "throttled_ns", "blocked_ns")


def repeat(
    db: sqlite3.Connection, table: str, rows: int, where: str = "true", **changed: str
) -> None:
    """Appends the table's first rows again, with these expressions for some columns."""
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")][1:]
    values = ", ".join(changed.get(column, column) for column in columns)
    db.execute(
        f"INSERT INTO {table} ({', '.join(columns)}) "
        f"SELECT {values} FROM {table} WHERE id <= {rows} AND {where} ORDER BY id"
    )


def multiply(db: sqlite3.Connection, table: str, factor: int, *columns: str) -> None:
    db.execute(f"UPDATE {table} SET {', '.join(f'{name} = {name} * {factor}' for name in columns)}")


def lengthen(seed: Path, path: Path, rounds: int) -> Path:
    """What the seed's window cut off is closed at the cut, or left out if it is a request."""
    shutil.copy(seed, path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("PRAGMA synchronous = OFF")
        db.execute("DROP TABLE IF EXISTS checksums")
        triggers = db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for (trigger,) in triggers:
            db.execute(f"DROP TRIGGER {trigger}")
        window_ns = db.execute("SELECT window_ns FROM infos").fetchone()[0]
        clipped = CLIPPED_START | CLIPPED_END
        closed = f"outcome <= {LAST_CLOSED_OUTCOME}"
        tables = {
            "events": "true",
            "requests": f"NOT flags & {clipped}",
            "socket_requests": closed,
            "socket_calls": closed,
        }
        for table, where in tables.items():
            rows = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for turn in range(1, rounds):
                repeat(
                    db,
                    table,
                    rows,
                    where,
                    start_ns=f"start_ns + {turn * window_ns}",
                    flags=f"flags & ~{clipped}",
                    key=f"key + {turn}",
                    parent_key=f"iif(parent_key, parent_key + {turn}, 0)",
                )
        db.execute(f"UPDATE events SET flags = flags & ~{CLIPPED_END} WHERE start_ns < {window_ns}")
        multiply(db, "infos", rounds, "window_ns")
        multiply(db, "buckets", rounds, "count", "total_ns", "queued_ns")
        multiply(db, "threads", rounds, *LEDGER)
        db.execute(f"UPDATE threads SET end_ns = start_ns + {' + '.join(LEDGER)}")
    return path
