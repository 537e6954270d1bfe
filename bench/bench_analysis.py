"""The time and memory that a report takes, as a capture grows to a million waits, or an hour."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from benchlib import BUILD, WALLPROF, Effort, Figure, interleave, recording
from long_capture import LEDGER, lengthen, multiply, repeat
from throughput import under_pgbench

FAULTS = [("lock", "hot_mutex"), ("lock", "object_locks"), ("wait", "exhausted_pool")]
VARIANTS = 200  # of each user stack, so that the capture has thousands, as a large program's does


def record_seed(path: Path) -> None:
    with ExitStack() as running:
        pids = []
        for family, fault in FAULTS:
            process = running.enter_context(
                subprocess.Popen(
                    [BUILD / "workloads" / f"{family}_faults", fault],
                    stdout=subprocess.PIPE,
                    start_new_session=True,
                )
            )
            running.callback(os.killpg, process.pid, signal.SIGKILL)
            assert process.stdout
            while process.stdout.readline() not in (b"done\n", b""):
                pass
            pids.append(str(process.pid))
        with recording("-p", ",".join(pids), path=path):
            time.sleep(1)


def vary_stacks(db: sqlite3.Connection) -> int:
    """Copies the frames under new names, and the stacks with them. Returns the step in ids."""
    frames = db.execute("SELECT count(*) FROM frames").fetchone()[0]
    stacks: int = db.execute("SELECT count(*) FROM stacks").fetchone()[0]
    for copy in range(1, VARIANTS):
        name = f"iif(module LIKE '%faults', name || '_{copy}', name)"
        repeat(db, "frames", frames, name=name)
        repeat(
            db,
            "stacks",
            stacks,
            parent=f"iif(parent, parent + {copy * stacks}, parent)",
            frame=f"frame + {copy * frames}",
        )
    return stacks


def vary_and_lengthen(seed: Path, path: Path, waits: int) -> Path:
    """Repeats the seed's second, in varied stacks, until there are so many waits."""
    shutil.copy(seed, path)
    with closing(sqlite3.connect(path)) as db, db:
        events, seed_waits = db.execute("SELECT count(*), sum(state != 0) FROM events").fetchone()
        window_ns = db.execute("SELECT window_ns FROM infos").fetchone()[0]
        rounds = -(-waits // seed_waits)
        step = vary_stacks(db)
        for turn in range(1, rounds):
            stack = f"iif(user_stack, user_stack + {turn % VARIANTS * step}, user_stack)"
            start = f"start_ns + {turn * window_ns}"
            repeat(db, "events", events, start_ns=start, user_stack=stack)
        multiply(db, "infos", rounds, "window_ns")
        multiply(db, "threads", rounds, "end_ns", *LEDGER)
    return path


def seconds_of(arguments: Sequence[str | Path], peaks_mib: list[float]) -> float:
    start = time.monotonic()
    with subprocess.Popen([WALLPROF, *arguments], stdout=subprocess.DEVNULL) as report:
        _, status, usage = os.wait4(report.pid, 0)
    if status:
        raise RuntimeError(f"wallprof {arguments} failed")
    peaks_mib.append(usage.ru_maxrss / 1024)
    return time.monotonic() - start


def bench_million(effort: Effort) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        seed = Path(folder, "seed.wallprof")
        record_seed(seed)
        tenth = vary_and_lengthen(seed, Path(folder, "tenth.wallprof"), 100_000)
        million = vary_and_lengthen(seed, Path(folder, "million.wallprof"), 1_000_000)
        peaks_mib: list[float] = []
        runs = interleave(
            effort.rounds,
            tenth=lambda: seconds_of(["report", tenth], []),
            million=lambda: seconds_of(["report", million], peaks_mib),
        )
    yield Figure("report of a million waits: time", runs.median("million"), "s", at_most=3)
    yield Figure("report of a million waits: memory", max(peaks_mib), "MiB", at_most=300)
    yield Figure("time against a tenth of that", runs.ratio("million", "tenth"), "x", at_most=13)


def bench_hour(effort: Effort) -> Iterator[Figure]:
    """Some seconds of pgbench, repeated for a quarter of an hour and for an hour."""
    seed_s = effort.pick(full=20, quick=5)
    # /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        seed = Path(folder, "seed.wallprof")
        with under_pgbench() as (pid, _), recording("-p", pid, path=seed):
            time.sleep(seed_s)
        quarter = lengthen(seed, Path(folder, "quarter.wallprof"), 900 // seed_s)
        hour = lengthen(seed, Path(folder, "hour.wallprof"), 3600 // seed_s)
        yield Figure("an hour of pgbench: its capture", hour.stat().st_size / 2**20, "MiB")
        for name in effort.pick(full=["text", "json", "folded", "html", "diff"], quick=["text"]):
            peaks_mib: list[float] = []
            for capture in (quarter, hour):
                command = ["diff", str(capture)] if name == "diff" else ["report", "--format", name]
                seconds = seconds_of([*command, capture], peaks_mib)
            yield Figure(f"{name}: time", seconds, "s")
            yield Figure(f"{name}: memory", peaks_mib[1], "MiB", at_most=500)
            growth = peaks_mib[1] / peaks_mib[0]
            yield Figure(f"{name}: against a quarter of an hour", growth, "x", at_most=1.25)
