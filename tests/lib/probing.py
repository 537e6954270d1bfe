"""What the tests and benchmarks of request timing share."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness import TIMEOUT, WALLPROF, Process


@contextmanager
def ready(command: list[object]) -> Iterator[Process]:
    """A workload, from when it is ready until the block ends."""
    program = Process(command)  # type: ignore
    try:
        yield program.ready()  # type: ignore
    finally:
        program.kill()  # type: ignore


def play(program: Process, scene: str, count: int) -> dict[str, int]:
    """Has a workload such as timed_calls play a scene, and returns its figures."""
    assert program.popen.stdin
    program.popen.stdin.write(f"{scene} {count}\n")
    program.popen.stdin.flush()
    return dict(program.figures())  # type: ignore[no-untyped-call]


class Tracing(Process):
    """A wallprof command in the background. Once constructed, its probes are set."""

    def __init__(self, *arguments: object, **options: Any):
        command = [WALLPROF, *arguments]
        super().__init__(command, stderr=subprocess.PIPE, **options)  # type: ignore
        self.as_json = "--json" in arguments or "locks" in arguments
        self.messages = self.output = ""
        stream = self.popen.stderr if self.as_json else self.popen.stdout
        assert stream
        for line in stream:
            self.messages += line
            if any(sign in line for sign in ("Tracing ", " is tracing ", "wallprof: recording ")):
                return
        raise AssertionError(f"it did not start: {self.messages}{self.popen.communicate()[1]}")

    def stop(self) -> str:
        self.popen.send_signal(signal.SIGINT)
        assert self.popen.stdout and self.popen.stderr
        self.output = self.popen.stdout.read()
        self.messages += self.popen.stderr.read()
        assert self.popen.wait(TIMEOUT) == 0, self.messages
        return self.output

    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stop().splitlines()]
