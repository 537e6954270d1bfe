"""Runs the BCC tools, ours and libbpf-tools', each aimed at what the test itself has started."""

import ctypes
import json
import os
import re
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

from cgroups import Cgroup
from harness import TIMEOUT, WALLPROF, Process, workload
from procfs import wait_until

CLONE_NEWNS, CLONE_NEWPID = 0x20000, 0x20000000
CPUS = sorted(os.sched_getaffinity(0))


def status_field(pid, name):
    status = Path(f"/proc/{pid}/status").read_text()
    return re.search(rf"^{name}:\s*(.*)$", status, re.MULTILINE)[1].split()


def setns(path, kind):
    with open(path) as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), kind):
            raise OSError(ctypes.get_errno(), f"cannot enter {path}")


class Tool:
    """A tool in the background. Its output goes to files, so it never waits for the test."""

    def __init__(self, lab, command, **options):
        self.files = [lab.exits.enter_context(tempfile.NamedTemporaryFile()) for _ in range(2)]
        self.process = lab.start(*command, stdout=self.files[0], stderr=self.files[1], **options)

    @property
    def out(self):
        return Path(self.files[0].name).read_text(errors="replace")

    @property
    def err(self):
        return Path(self.files[1].name).read_text(errors="replace")

    def ready(self):
        """Every tool prints a first line once it is tracing."""
        popen = self.process.popen
        wait_until(lambda: popen.poll() is not None or self.out or "tracing" in self.err, "a start")
        assert not popen.poll(), self.err
        return self

    def wait(self, status=0):
        assert self.process.popen.wait(TIMEOUT) == status, self.err
        return self

    def stop(self, status=0):
        self.process.popen.send_signal(signal.SIGINT)
        return self.wait(status)

    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def only(self, key):
        """What the one report holds under `key`."""
        (report,) = self.objects()
        return report[key]

    def table(self, first_title):
        """The lines after the titles, split at blanks."""
        lines = [line.split() for line in self.out.splitlines() if line.strip()]
        start = next(i for i, words in enumerate(lines) if words[0] == first_title)
        return lines[start + 1:]

    def buckets(self):
        """A text histogram's counts, by the lowest value of each bucket."""
        rows = re.findall(r"^ +(\d+)(?: -> \d+)? +: (\d+) +\|", self.out, re.MULTILINE)
        return {int(low): int(count) for low, count in rows}

    def folded(self):
        """Values by stack, as tuples."""
        lines = (line.rsplit(" ", 1) for line in self.out.splitlines())
        return {tuple(stack.split(";")): int(value) for stack, value in lines}


class Lab:
    """Starts a test's processes. After isolate() they share a new PID namespace."""

    def __init__(self):
        self.exits = ExitStack()
        self.init_pid = None

    def isolate(self, **options):
        """The tools report nothing from outside their namespace, so system-wide runs go here."""
        command = ["unshare", "-pf", "--mount-proc", "sh", "-c", "echo ready; read x"]
        outer = self.start(*command, **options).ready()
        self.init_pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        return self

    def cgroup(self, **options):
        return self.exits.enter_context(Cgroup(**options))

    def favoured(self, **options):
        group = self.cgroup(**options)
        group.favour()
        return group

    def start(self, *command, group=None, cpus=None, **options):
        """The result's `inner_pid` is its id to the tools."""

        def prepare():
            if group:
                group.enter()
            if cpus:
                os.sched_setaffinity(0, cpus)
            if self.init_pid:
                setns(mounts, CLONE_NEWNS)

        with ExitStack() as afterwards:
            if self.init_pid:
                held = afterwards.enter_context(open(f"/proc/{self.init_pid}/ns/mnt"))
                mounts = f"/proc/self/fd/{held.fileno()}"
                setns(f"/proc/{self.init_pid}/ns/pid", CLONE_NEWPID)
                afterwards.callback(setns, "/proc/self/ns/pid", CLONE_NEWPID)
            process = Process(command, preexec_fn=prepare, **options)
        self.exits.callback(process.kill)
        process.inner_pid = int(status_field(process.pid, "NSpid")[-1])
        return process

    def run(self, *command, **options):
        process = self.start(*command, **options)
        process.popen.communicate(timeout=TIMEOUT)
        return process

    def work(self, name, *arguments, **options):
        """A workload of tool_modes.h, asleep until perform()."""
        return asleep(self.start(workload(name), *arguments, **options).ready())

    def tool(self, *arguments, prefix=(), **options):
        return Tool(self, [*prefix, WALLPROF, *arguments], **options).ready()

    def peer(self, name, *arguments):
        """libbpf-tools' tool, with a tracefs of its own. It counts pids as the host does."""
        script = 'mountpoint -q $0 || mount -t tracefs none $0; exec stdbuf -oL "$@"'
        command = ["unshare", "-m", "sh", "-c", script, "/sys/kernel/tracing", f"/usr/sbin/{name}"]
        tool = Tool(self, [*command, *arguments])
        stack = Path(f"/proc/{tool.process.pid}/stack")

        # Some print no first line, and some print it before they attach.
        def is_waiting():
            assert tool.process.popen.poll() is None, tool.err
            return re.search("sys_(clock_nanosleep|epoll_p?wait)", stack.read_text())

        wait_until(is_waiting, "the peer's start")
        return tool


def asleep(process):
    wait_until(lambda: status_field(process.pid, "State")[0] == "S", "a sleep")
    # The state is set a moment before the switch, which reading this file waits for.
    wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text() != "running\n", "a switch")
    return process


def perform(process):
    """Lets a workload do its work, and returns its figures once it is asleep again."""
    process.go()
    figures = process.figures()
    asleep(process)
    return figures
