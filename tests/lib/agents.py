"""Runs `wallprof agent` on loopback and reads its metrics, for tests and benchmarks."""

import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from procfs import POLL_SECONDS

BUILD = Path(os.environ.get("WALLPROF_BUILD", Path(__file__).resolve().parents[2] / "build"))
WALLPROF = os.environ.get("WALLPROF", str(BUILD / "wallprof"))
PATIENCE_SECONDS = 60
OWN_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")


def fetch(url: str, **headers: str) -> tuple[int, bytes]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers), None, 120) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Metrics:
    def __init__(self, text: str):
        self.text = text
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\}|) (\S+)$", text, re.MULTILINE)
        ]

    def total(self, name: str, **wanted: str) -> float:
        """The sum of the series that have these labels."""
        return sum(
            value
            for found, labels, value in self.samples
            if found == name and wanted.items() <= labels.items()
        )

    def values_of(self, label: str) -> set[str]:
        return {labels[label] for _, labels, _ in self.samples if label in labels}


class Agent:
    """
    For `with`: it is recording on entering, and killed on leaving. Unless the arguments name a
    target it must be `isolated`, in a PID namespace of its own, which `inside` enters.
    """

    def __init__(self, *arguments: object, isolated: bool = False, prefix: Sequence[object] = ()):
        words = (*(OWN_NAMESPACE if isolated else ()), *prefix, WALLPROF, "agent")
        self.command = [str(word) for word in (*words, "--listen", "127.0.0.1:0", *arguments)]
        self.isolated = isolated

    def __enter__(self) -> Self:
        self._log = tempfile.NamedTemporaryFile()
        self._folder = tempfile.TemporaryDirectory()
        command = self.command + ([] if "--dir" in self.command else ["--dir", self._folder.name])
        self.popen = subprocess.Popen(command, stderr=self._log, start_new_session=True)
        try:
            self.await_message("wallprof: recording ")
        except BaseException:
            self.__exit__()
            raise
        self.pid = self.popen.pid
        if self.isolated:
            self.pid = int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())
        self.inside = ("nsenter", f"--target={self.pid}", "--pid", "--mount")
        served = re.search(r"serving http://(\S+):(\d+)/", self.messages())
        self.address = (served[1], int(served[2])) if served else ("", 0)
        self.url = "http://{}:{}".format(*self.address)
        named = re.search(r"the token in (/.*)", self.messages())
        path = Path(f"/proc/{self.pid}/root{named[1]}") if named else None
        self.token = path.read_text(errors="replace").strip() if path else ""
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
        self._log.close()
        self._folder.cleanup()

    def messages(self) -> str:
        return Path(self._log.name).read_text()

    def _await(self, condition: Callable[[], bool], pause: float) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if self.popen.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"it never happened; the agent said: {self.messages()}")
            time.sleep(max(pause, POLL_SECONDS))

    def await_message(self, text: str) -> None:
        self._await(lambda: text in self.messages(), 0.01)

    def get(self, page: str) -> tuple[int, bytes]:
        return fetch(self.url + page, Authorization=f"Bearer {self.token}")

    def raw_request(self, page: str) -> bytes:
        return f"GET {page} HTTP/1.1\r\nAuthorization: Bearer {self.token}\r\n\r\n".encode()

    def fetch(self, page: str) -> bytes:
        status, body = self.get(page)
        assert status == 200, body
        return body

    def metrics(self) -> Metrics:
        return Metrics(self.fetch("/metrics").decode())

    def metrics_when(self, condition: Callable[[Metrics], object]) -> Metrics:
        self._await(lambda: bool(condition(self.metrics())), 0.05)
        return self.metrics()

    def settled(self) -> Metrics:
        """Metrics that hold all that has happened until now."""
        elapsed = time.time() - self.metrics().total("process_start_time_seconds")
        return self.metrics_when(lambda m: m.total("wallprof_recorded_seconds_total") >= elapsed)

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGTERM)
        assert self.popen.wait(PATIENCE_SECONDS) == 0, self.messages()
