"""Debian's servers, each with its own data and port on loopback, for tests and benchmarks."""

import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"
START_SECONDS = 60
POSTGRES_BIN = Path("/usr/lib/postgresql/15/bin")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def unprivileged() -> dict[str, Any]:
    """Options of subprocess that make root's child the user nobody."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def output_of(command: Sequence[object], timeout: int = 120, **options: Any) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed: {result.stdout}{result.stderr}")
    return str(result.stdout)


class Server:
    """For `with`: it answers on entering, and is gone with all its files on leaving."""

    stop_signal = signal.SIGKILL

    def __init__(self, *arguments: str):
        self.arguments = arguments

    def prepare(self) -> Sequence[object]:
        """Fills self.folder, and returns the command that runs the server."""
        raise NotImplementedError

    def answers(self) -> bool:
        raise NotImplementedError

    def __enter__(self) -> Self:
        # /tmp may be in memory, where a sync waits for nothing.
        self.folder = Path(tempfile.mkdtemp(prefix="wallprof-", dir="/var/tmp"))
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _start(self) -> None:
        user = unprivileged()
        if user:
            os.chown(self.folder, user["user"], user["group"])
        command = [str(word) for word in (*self.prepare(), *self.arguments)]
        # Even a test that is killed leaves no server behind.
        tied = ["setpriv", "--pdeathsig", self.stop_signal.name, *command]
        log = self.folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(
                tied, cwd=self.folder, stdout=out, stderr=out, start_new_session=True, **user
            )
        self.pid = self.process.pid
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")
            time.sleep(0.02)

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(START_SECONDS)
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)


class Postgres(Server):
    """Arguments go to the server: Postgres("-c", "fsync=off")."""

    # The postmaster then ends its children and frees its System V memory, without a checkpoint.
    stop_signal = signal.SIGQUIT

    def prepare(self) -> Sequence[object]:
        data = self.folder / "data"
        initdb = [POSTGRES_BIN / "initdb", "--no-sync", "--auth=trust", "--username=postgres"]
        output_of([*initdb, "--no-locale", "-E", "UTF8", data], cwd=self.folder, **unprivileged())
        return [POSTGRES_BIN / "postgres", "-D", data, "-h", HOST, "-p", self.port, "-k", ""]

    def answers(self) -> bool:
        return subprocess.run(self.client("pg_isready", "--quiet")).returncode == 0

    def client(self, program: str, *arguments: object) -> list[str]:
        """The command line of psql, pgbench or another client of this server."""
        where = (f"PGHOST={HOST}", f"PGPORT={self.port}", "PGUSER=postgres", "PGDATABASE=postgres")
        return [str(word) for word in ("env", *where, POSTGRES_BIN / program, *arguments)]

    def sql(self, statement: str) -> str:
        return output_of(self.client("psql", "-XAtq", "-c", statement)).strip()

    def init_pgbench(self, scale: int = 1) -> None:
        output_of(self.client("pgbench", "--initialize", "--quiet", "--scale", scale))

    def pgbench(self, *arguments: object) -> float:
        """Runs pgbench, after init_pgbench(), and returns its transactions a second."""
        output = output_of(self.client("pgbench", "--no-vacuum", *arguments))
        return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[-1])


class Redis(Server):
    """Arguments go to the server: Redis("--appendonly", "yes")."""

    def prepare(self) -> Sequence[object]:
        return ["redis-server", "--bind", HOST, "--port", self.port, "--save", ""]

    def answers(self) -> bool:
        ping = subprocess.run(self.client("redis-cli", "ping"), capture_output=True)
        return ping.stdout == b"PONG\n"

    def client(self, program: str, *arguments: object) -> list[str]:
        """The command line of redis-cli or redis-benchmark for this server."""
        return [str(word) for word in (program, "-h", HOST, "-p", self.port, *arguments)]

    def benchmark(self, *arguments: object, prefix: Sequence[object] = ()) -> float:
        """Runs redis-benchmark, and returns the requests a second of its last test."""
        output = output_of([*prefix, *self.client("redis-benchmark", "--csv", *arguments)])
        return float(output.splitlines()[-1].split(",")[1].strip('"'))
