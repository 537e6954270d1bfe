"""What the tests of stacks and names share."""

import os
import shutil
import time

import procfs
from harness import MS, Capture, wallprof, workload, time_under

SHAPES = workload("stack_shapes")


def built(name):
    return workload(f"stacks/{name}")


def install(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(built(name), path)


def environment(**settings):
    """Ours, without any debuginfod server that the machine has been set up to ask."""
    kept = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
    return {**kept, **{name: str(value) for name, value in settings.items()}}


def run(folder, *command, flags=(), prefix=(), **settings):
    """Records a command. The capture gains its output."""
    capture = Capture(folder / "run.wallprof")
    arguments = ("record", "-o", capture.path, *flags, "--", *command)
    result = wallprof(*arguments, prefix=prefix, env=environment(**settings))
    capture.output = result.stdout
    return capture


def let_it_sample(recording, action=lambda: time.sleep(0.05)):
    """Repeats the action until the recorder, however late, has had time for looks at tasks."""

    def sleeps():
        return int(procfs.status(recording.pid)["voluntary_ctxt_switches"])

    enough, until = sleeps() + 30, time.monotonic() + 1
    while sleeps() < enough or time.monotonic() < until:
        action()
    return recording


def advice(capture):
    return "\n".join(row["text"] for row in capture.sql("SELECT text FROM notes"))


def blocked(capture):
    return capture.folded("--kind", "offcpu")


def naps(capture, under=None):
    """The stacks of sleeps, from the root to the caller of the C library, with their times."""
    found = {}
    for stack, ns in blocked(capture).items():
        calls = [name for name in ("nanosleep", "clock_nanosleep") if name in stack]
        if calls and (under is None or under in stack):
            callers = stack[1:stack.index(calls[0])]
            # A compiler may or may not inline this one.
            callers = tuple(name for name in callers if name != "sleep_ns")
            found[callers] = found.get(callers, 0) + ns
    return found


def only_nap(capture, under=None):
    found = naps(capture, under)
    assert len(found) == 1, blocked(capture)
    return next(iter(found))


def from_main(stack):
    """What main called, in a stack that must be whole."""
    assert stack[0] == "_start" and "main" in stack, stack
    return stack[stack.index("main") + 1:]


def whole_time_under(stacks, *names):
    return time_under({key: ns for key, ns in stacks.items() if "[truncated]" not in key}, *names)


def figures_and_awake_ns(target, tid):
    """
    Lets a workload do its work. Returns its figures, and how long the kernel says that this thread
    was not blocked meanwhile, which the workload's clock cannot leave out of a wait.
    """
    stolen, before = procfs.stolen_ns(), procfs.thread_schedstat(target.pid, tid)
    target.go()
    figures = target.figures()
    spent = procfs.thread_schedstat(target.pid, tid) - before
    return figures, spent.running_ns + spent.runnable_ns + procfs.most_stolen_since(stolen)


def assert_is_wait(ns, waited_ns, awake_ns):
    assert waited_ns - awake_ns - 2 * MS <= ns <= waited_ns + 2 * MS
