"""The HTML report with very large captures: how soon it can be used, and how large it is."""

import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from benchlib import BUILD, WALLPROF, Effort, Figure
from browser import Chromium

THREADS = 200
FUNCTIONS = 5000
WINDOW_NS = 60 * 10**9
RUNNING, BLOCKED, WAKE_THREAD = 0, 3, 1

# Both give milliseconds up to the frame after the work, which is when a reader sees it.
UNTIL_USABLE = """const done = arguments[0];
    const check = () => document.getElementById("loading")
        ? setTimeout(check, 2)
        : requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    check();"""
UNTIL_REDRAWN = """const [selector, key, done] = arguments, start = performance.now();
    const event = new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true});
    document.querySelector(selector).dispatchEvent(event);
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""


def insert(db: sqlite3.Connection, table: str, names: str, rows: Iterable[object]) -> None:
    """Columns other than `names` are left blank."""
    given = names.split()
    blanks = {
        name: "''" if kind == "TEXT" else "0"
        for _, name, kind, required, *_ in db.execute(f"PRAGMA table_info({table})").fetchall()[1:]
        if required and name not in given
    }
    values = ", ".join(["?"] * len(given) + list(blanks.values()))
    query = f"INSERT INTO {table} ({', '.join([*given, *blanks])}) VALUES ({values})"
    db.executemany(query, rows)  # type: ignore[arg-type]


def grow_stacks(count: int, dice: random.Random) -> tuple[list[tuple[int | None, int]], list[int]]:
    """Distinct stacks 20 to 40 deep, each of which leaves an earlier one 1 to 16 frames early."""
    nodes: list[tuple[int | None, int]] = []
    paths: list[list[int]] = [[]]
    known: dict[tuple[int | None, int], int] = {}
    leaves: dict[int, None] = {}
    while len(leaves) < count:
        depth = dice.randint(20, 40)
        path = dice.choice(paths)[: depth - dice.randint(1, 16)]
        while len(path) < depth:
            node = (path[-1] if path else None, dice.randint(1, FUNCTIONS))
            if node not in known:
                nodes.append(node)
                known[node] = len(nodes)
            path.append(known[node])
        paths.append(path)
        leaves[path[-1]] = None
    return nodes, list(leaves)


def make_capture(path: Path, stacks: int, events: int) -> None:
    """Each stack has a thread; a third of them run, and the rest wait for one of four wakers."""
    dice = random.Random(1)
    nodes, leaves = grow_stacks(stacks, dice)
    turn_ns = WINDOW_NS * THREADS // events

    def event(number: int) -> tuple[int | None, ...]:
        stack, ns = number % stacks, dice.randint(10**6, min(turn_ns, 10**8))
        common = (stack % THREADS + 1, leaves[stack], number // THREADS * turn_ns, ns)
        if stack % 3 == 0:
            return (*common, 0, RUNNING, 0, None, None)
        waker = (stack + dice.randint(1, 4)) % stacks
        return (*common, ns, BLOCKED, WAKE_THREAD, waker % THREADS + 1, leaves[waker])

    subprocess.run([BUILD / "workloads" / "blank_capture", path], check=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE infos SET window_ns = ?", (WINDOW_NS,))
        insert(db, "processes", "pid comm", [(100, "big")])
        threads = ((1, 100 + n, f"pool{n % 8}-{n}", WINDOW_NS, WINDOW_NS) for n in range(THREADS))
        insert(db, "threads", "process tid comm end_ns blocked_ns", threads)
        names = ((f"service::module{n % 70}::function_{n}", "big") for n in range(FUNCTIONS))
        insert(db, "frames", "name module", names)
        insert(db, "stacks", "parent frame", nodes)
        columns = "thread user_stack start_ns weight_ns duration_ns state wake_source waker"
        insert(db, "events", f"{columns} waker_user_stack", map(event, range(events)))


def time_page(page: Path) -> tuple[float, float]:
    """Seconds until it can be used, and for the slowest of a few actions, in a new browser."""
    with closing(Chromium()) as browser:
        browser.open(page)
        run = browser.driver.execute_async_script
        usable_ms = run(UNTIL_USABLE)
        keys = (("#wall canvas", "Enter"), ("body", "i"), ("#overview canvas", "+"), ("body", "d"))
        action_ms = max(run(UNTIL_REDRAWN, selector, key) for selector, key in keys)
        if complaints := browser.complaints():
            raise RuntimeError(f"the page failed: {complaints}")
        return usable_ms / 1000, action_ms / 1000


def measure(effort: Effort, stacks: int, events: int, usable_s: float | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        capture, page = Path(folder, "big.wallprof"), Path(folder, "big.html")
        make_capture(capture, stacks, events)
        start = time.monotonic()
        subprocess.run([WALLPROF, "report", capture, "--idle", "-o", page], check=True)
        yield Figure("writing the page", time.monotonic() - start, "s")
        yield Figure("its size", page.stat().st_size / 2**20, "MiB", at_most=10)
        usable, action = zip(*(time_page(page) for _ in range(effort.pick(full=5, quick=3))))
        yield Figure("from opening to usable", statistics.median(usable), "s", at_most=usable_s)
        yield Figure("slowest of zoom, invert, range and idle", statistics.median(action), "s")


def bench_stacks(effort: Effort) -> Iterator[Figure]:
    """100,000 distinct stacks."""
    yield from measure(effort, stacks=100_000, events=100_000, usable_s=1)


def bench_waits(effort: Effort) -> Iterator[Figure]:
    """A million waits, and half as many on-CPU samples, at 20,000 stacks."""
    yield from measure(effort, stacks=20_000, events=1_500_000, usable_s=None)
