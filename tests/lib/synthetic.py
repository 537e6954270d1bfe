"""
Captures with known contents, for the tests of what reads them.

    made = Synthetic(tmp_path / "x.wallprof", window_ns=SECOND)
    worker = made.thread("worker")
    made.wait(worker, 5 * MS, "main;libc.so.6`read", call="read")
    capture = made.finish()
"""

import sqlite3
import subprocess
from collections import Counter

from harness import MS, SECOND, Capture, workload

RUNNING, RUNNABLE, THROTTLED, BLOCKED = range(4)
STATE_COLUMNS = ("running_ns", "runnable_ns", "throttled_ns", "blocked_ns")
FRAME_NATIVE, FRAME_KERNEL, FRAME_JIT = range(3)
RESOURCE_FUTEX, RESOURCE_FILE, RESOURCE_TCP = 1, 2, 3
RESOURCE_OUTBOUND, RESOURCE_NAMED = 4, 8
WAKE_THREAD, WAKE_TIMER, WAKE_INTERRUPT = 1, 2, 3
EVENT_CLIPPED_END, EVENT_GOROUTINE = 2, 128
CPU_PERIOD_NS = 10 * MS
MUTEX = "libc.so.6`pthread_mutex_lock"
START_UNIX_NS = 1_700_000_000 * SECOND


class Synthetic:
    """Text may be bytes. A thread's events follow one another unless they are given a start."""

    def __init__(self, path, window_ns=10 * SECOND, build_id="b1", target="pid 100"):
        subprocess.run([workload("blank_capture"), path], check=True)
        self.path, self.window_ns, self.build_id = path, window_ns, build_id
        self.db = sqlite3.connect(path)
        self.db.execute(
            "UPDATE infos SET window_ns = ?, start_unix_ns = ?, target = CAST(? AS TEXT)",
            (window_ns, START_UNIX_NS, target),
        )
        self.known, self.columns, self.ledgers = {}, {}, {}
        self.clocks = Counter()

    def add(self, table, **values):
        if table not in self.columns:
            self.columns[table] = self.db.execute(f"PRAGMA table_info({table})").fetchall()[1:]
        names, marks, row = [], [], []
        for _, name, kind, required, *_ in self.columns[table]:
            blank = "" if kind == "TEXT" else 0 if required else None
            names.append(f'"{name}"')
            marks.append(f"CAST(? AS {kind})")
            row.append(values.pop(name, None) or blank)
        assert not values, f"{table} has no {list(values)}"
        query = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join(marks)})"
        return self.db.execute(query, row).lastrowid

    def intern(self, table, **values):
        key = (table, *sorted(values.items()))
        if key not in self.known:
            self.known[key] = self.add(table, **values)
        return self.known[key]

    def thread(self, comm, pid=100, tid=None):
        process = self.intern("processes", pid=pid, comm="app", executable="/opt/app")
        tid = tid or pid + len(self.ledgers)
        thread = self.add("threads", process=process, tid=tid, comm=comm, end_ns=self.window_ns)
        self.ledgers[thread] = Counter()
        return thread

    def frame(self, name, module="app", kind=FRAME_NATIVE, address=0):
        build_id = self.build_id if module == "app" else ""
        return self.intern(
            "frames", name=name, module=module, kind=kind, address=address, build_id=build_id
        )

    def stack(self, frames, **defaults):
        """From "root;MODULE`name;leaf", or from a list of frame ids."""
        if isinstance(frames, str):
            words = [word.rpartition("`") for word in frames.split(";") if word]
            frames = [
                self.frame(name, **({"module": module} if module else defaults))
                for module, _, name in words
            ]
        stack = None
        for frame in frames:
            stack = self.intern("stacks", parent=stack, frame=frame)
        return stack

    def kernel_stack(self, frames):
        return self.stack(frames, module="[kernel]", kind=FRAME_KERNEL)

    def wait(self, thread, duration_ns, stack="", kernel="", call="", state=BLOCKED, **more):
        weight_ns = more.setdefault("weight_ns", duration_ns)
        if not more.get("flags", 0) & EVENT_GOROUTINE:
            more.setdefault("start_ns", self.clocks[thread])
            self.clocks[thread] = more["start_ns"] + weight_ns
            self.ledgers[thread][state] += weight_ns
        return self.add(
            "events",
            thread=thread,
            state=state,
            duration_ns=duration_ns,
            user_stack=self.stack(stack),
            kernel_stack=self.kernel_stack(kernel),
            call=call and self.intern("calls", name=call),
            **more,
        )

    def run(self, thread, samples, stack, kernel=""):
        for _ in range(samples):
            self.wait(thread, 0, stack, kernel, state=RUNNING, weight_ns=CPU_PERIOD_NS)

    def lock(self, thread, duration_ns, callers, name, **more):
        """`name` is the lock's symbol, or its address in hex. `callers` is as for stack()."""
        flags = 0 if name[:2] == "0x" else RESOURCE_NAMED
        address = 0x4000 + 64 * self.intern("labels", text=name)
        futex = self.intern(
            "resources", type=RESOURCE_FUTEX, name=name, flags=flags, address=address, process=1
        )
        leaf = self.frame("pthread_mutex_lock", "libc.so.6")
        stack = [*callers, leaf] if isinstance(callers, list) else f"{callers};{MUTEX}"
        kernel = "do_syscall_64;futex_wait;schedule"
        return self.wait(thread, duration_ns, stack, kernel, "futex", resource=futex, **more)

    def fsync(self, thread, duration_ns, callers, path, **more):
        file = self.intern("resources", type=RESOURCE_FILE, name=path)
        stack, kernel = f"{callers};libc.so.6`fsync", "do_syscall_64;vfs_fsync;io_schedule"
        return self.wait(thread, duration_ns, stack, kernel, "fsync", resource=file, **more)

    def reply(self, thread, duration_ns, callers, peer, **more):
        socket = self.intern("resources", type=RESOURCE_TCP, name=peer, flags=RESOURCE_OUTBOUND)
        stack, kernel = f"{callers};libc.so.6`recv", "do_syscall_64;tcp_recvmsg;schedule"
        return self.wait(thread, duration_ns, stack, kernel, "recvfrom", resource=socket, **more)

    def park(self, thread):
        """An event loop with nothing to do, for the whole window."""
        stack, kernel = "event_loop;libc.so.6`epoll_wait", "do_syscall_64;ep_poll;schedule"
        self.wait(thread, self.window_ns, stack, kernel, "epoll_wait", flags=3)

    def finish(self):
        """What no event covers of a thread's time counts as running."""
        for thread, ledger in self.ledgers.items():
            ledger[RUNNING] += self.window_ns - sum(ledger.values())
            for state, column in enumerate(STATE_COLUMNS):
                query = f"UPDATE threads SET {column} = ? WHERE id = ?"
                self.db.execute(query, (ledger[state], thread))
        self.db.commit()
        self.db.close()
        return Capture(self.path)


# Each name as the traced program gave it, and as it must be shown.
HOSTILE = {
    b"a;b": "a;b",
    b"line\nbreak": r"line\x0abreak",
    b"\x1b[2J": r"\x1b[2J",
    b"<&\">'": "<&\">'",
    b"</script><script>throw 1</script>]]>": "</script><script>throw 1</script>]]>",
    b"bad\xff\xc0": r"bad\xff\xc0",
    b"back\\slash\"": "back\\slash\"",
    ("漢字" * 200).encode(): "漢字" * 200,
    b"ends in 42": "ends in 42",
}


def hostile_capture(path, wait_ns=100 * MS):
    """Each name is a thread, a frame, a module, a source file and a lock."""
    made = Synthetic(path, target=b"\x1b<b>\xff")
    for name in HOSTILE:
        thread, frame = made.thread(name), made.frame(name, module=name)
        made.add("lines", frame=frame, function=name, file=name, line=1)
        made.run(thread, 1, [frame])
        made.lock(thread, wait_ns, [frame], name, wake_source=WAKE_THREAD, waker=1)
    return made.finish()
