"""Runs a program in a pseudo-terminal, and reads its screen through a terminal emulator."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import pyte

PATIENCE_SECONDS = 90
# As xterm sends them in the mode that ncurses asks for.
UP, DOWN, RIGHT, LEFT, END = "\x1bOA", "\x1bOB", "\x1bOC", "\x1bOD", "\x1bOF"
ESCAPE = "\x1b"
# What a program turns on, and what turns that off: its own screen, a hidden cursor, the key mode.
SWITCHES = {b"\x1b[?1049h": b"\x1b[?1049l", b"\x1b[?25l": b"\x1b[?25h", b"\x1b[?1h": b"\x1b[?1l"}


class Screen(pyte.Screen):
    """With the two things of xterm that ncurses uses and pyte lacks."""

    def draw(self, data: str) -> None:
        self.last = data[-1]
        super().draw(data)

    def repeat(self, count: int = 1) -> None:
        super().draw(self.last * count)

    def scroll(self, count: int, row: int, step: Callable[[], None]) -> None:
        saved, self.cursor.y = self.cursor.y, row
        for _ in range(count or 1):
            step()
        self.cursor.y = saved

    def scroll_up(self, count: int = 1) -> None:
        self.scroll(count, self.margins.bottom if self.margins else self.lines - 1, self.index)

    def scroll_down(self, count: int = 1) -> None:
        self.scroll(count, self.margins.top if self.margins else 0, self.reverse_index)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"repeat", "scroll_up", "scroll_down"}


Size = tuple[int, int]  # columns and lines


class Terminal:
    """For `with`: the command leads a session on an xterm. Other keywords set its environment."""

    def __init__(
        self, *command: object, cwd: object = None, size: Size = (80, 24), **settings: str
    ):
        self.master, self.slave = os.openpty()
        self.screen = Screen(*size)
        self.stream = Stream(self.screen)
        self.output = b""
        self.resize(*size)
        self.first_modes = self.modes()
        ours = ("LC_", "NO_COLOR", "LINES", "COLUMNS", "TERM")
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
        # A run of the tests in the background ignores SIGINT and SIGQUIT, and would pass that on.
        self.popen = subprocess.Popen(
            [*"env --default-signal prlimit --core=0 setsid --ctty".split(), *map(str, command)],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=cwd and str(cwd),
            env={**inherited, "TERM": "xterm-256color", "LANG": "C.UTF-8", **settings},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.kill()
        self.popen.wait()
        self.hang_up()
        os.close(self.slave)

    def hang_up(self) -> None:
        if self.master >= 0:
            os.close(self.master)
        self.master = -1

    def resize(self, columns: int, lines: int) -> None:
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read(self, seconds: float) -> bool:
        """Waits that long at most for output, and takes it in."""
        if not select.select([self.master], [], [], seconds)[0]:
            return False
        data = os.read(self.master, 65536)
        self.output += data
        self.stream.feed(data)
        return True

    @property
    def lines(self) -> list[str]:
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            gone = self.popen.poll() is not None
            if not self.read(0.02) and not condition():
                assert not gone and time.monotonic() < deadline, f"no {what} in:\n{self.text}"

    def wait_for(self, pattern: str) -> None:
        self.wait_until(lambda: re.search(pattern, self.text, re.MULTILINE), repr(pattern))

    def wait_for_exit(self) -> int:
        self.wait_until(lambda: self.popen.poll() is not None, "end")
        while self.read(0):
            pass
        return self.popen.wait()

    def modes(self) -> object:
        return termios.tcgetattr(self.slave)

    def was_taken(self) -> bool:
        return all(on in self.output for on in SWITCHES)

    def is_as_found(self) -> bool:
        undone = (self.output.rfind(on) <= self.output.rfind(off) for on, off in SWITCHES.items())
        return self.modes() == self.first_modes and all(undone)
