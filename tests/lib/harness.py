"""Runs wallprof and workloads for the end-to-end tests, and reads what they give."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WALLPROF_BUILD", ROOT / "build"))
WALLPROF = str(os.environ.get("WALLPROF", BUILD / "wallprof"))
TIMEOUT = 120

MS = 1_000_000
SECOND = 1_000_000_000


def workload(name):
    return str(BUILD / "workloads" / name)


def wallprof(*args, status=0, prefix=(), **options):
    """Runs wallprof to its end. `status` is the exit status to demand, or None for any."""
    options.setdefault("text", True)
    command = [str(word) for word in (*prefix, WALLPROF, *args)]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


class Process:
    """A child in a process group of its own, which speaks the protocol of workload.h."""

    def __init__(self, command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        self.popen = subprocess.Popen(
            [str(word) for word in command], start_new_session=True, **options
        )
        self.pid = self.popen.pid

    def ready(self):
        line = self.popen.stdout.readline()
        assert line == "ready\n", f"the workload said {line!r}"
        return self

    def go(self):
        self.popen.stdin.write("go\n")
        self.popen.stdin.flush()

    def figures(self):
        """The workload's "NAME VALUE" lines, up to a line "done" or the end of its output."""
        found = {}
        for line in self.popen.stdout:
            if line == "done\n":
                break
            name, value = line.split()
            found[name] = int(value)
        return found

    def kill(self):
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.popen.wait()
        for stream in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if stream:
                stream.close()


class Capture:
    def __init__(self, path):
        self.path = Path(path)

    def report(self, *args):
        return wallprof("report", self.path, *args).stdout

    def json(self, *args):
        return json.loads(self.report("--format", "json", *args))

    def folded(self, *args):
        """Nanoseconds by stack, idle ones too. A stack is a tuple: comm, root, ..., leaf."""
        stacks = {}
        for line in self.report("--format", "folded", "--idle", *args).splitlines():
            stack, microseconds = line.rsplit(" ", 1)
            key = tuple(stack.split(";"))
            stacks[key] = stacks.get(key, 0) + int(microseconds) * 1000
        return stacks

    def sql(self, query, *parameters):
        with closing(sqlite3.connect(self.path)) as db:
            db.row_factory = sqlite3.Row
            return db.execute(query, parameters).fetchall()


class Recording(Process):
    """A `wallprof record` in the background. Once constructed, it is under way."""

    def __init__(self, path, *args, prefix=(), **options):
        self.path = path
        command = [*prefix, WALLPROF, "record", "-o", path, *args]
        super().__init__(command, stderr=subprocess.PIPE, **options)
        self.messages = ""
        for line in self.popen.stderr:
            self.messages += line
            if line.startswith("wallprof: recording "):
                return
        raise AssertionError(f"the recording did not start: {self.messages}")

    def wait(self):
        self.messages += self.popen.communicate(timeout=TIMEOUT)[1]
        assert self.popen.returncode == 0, self.messages
        return Capture(self.path)

    def stop(self):
        self.popen.send_signal(signal.SIGINT)
        return self.wait()


def time_under(stacks, *names):
    """The time of the folded stacks that hold these frames, in this order."""

    def holds(stack):
        frames = iter(stack)
        return all(name in frames for name in names)

    return sum(ns for stack, ns in stacks.items() if holds(stack))
