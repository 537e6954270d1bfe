"""One run of one case, with its fault or without."""

import random
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from cgroups import Cgroup
from servers import Server, output_of

from score import WALLPROF
from score.clients import Client

RECORD_S = 2.0
UNRECORDED_S = 1.0
WARM_UP_S = 0.4

T = TypeVar("T")
S = TypeVar("S", bound=Server)


class Run(ExitStack):
    """What a case works with. It ends in one call of record() or record_command()."""

    def __init__(self, faulty: bool, capture: Path | None, cgroup_name: str):
        super().__init__()
        self.faulty = faulty
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.folder.chmod(0o777)
        # The clients' mean latency, or a command's elapsed time.
        self.measured_ns: int | None = None
        self._capture, self._cgroup_name = capture, cgroup_name
        self._requests: list[tuple[int, int]] = []
        self._errors: list[Exception] = []
        self._clients = 0
        self._over = threading.Event()

    def pick(self, with_fault: T, without: T) -> T:
        return with_fault if self.faulty else without

    def start(self, server: S) -> S:
        """Returns once it listens."""
        self.enter_context(server)
        return server

    def shell(self, command: str) -> str:
        """Runs it to its end, as root in self.folder."""
        return output_of(["sh", "-ec", command], cwd=self.folder)

    def spawn(self, command: str) -> int:
        """Starts it in the background, as root in self.folder, and returns its pid."""
        process = subprocess.Popen(["sh", "-c", f"exec {command}"], cwd=self.folder)
        self.callback(process.kill)
        return process.pid

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def cgroup(self, server: Server, controller: str = "cpu") -> Cgroup:
        """Moves the server and its children to a new cgroup, whose name ends in -limited."""
        group = Cgroup(name=f"{self._cgroup_name}-limited", controller=controller)
        self.enter_context(group)
        if controller == "cpu":
            group.favour()
        for pid in output_of(["pgrep", "--session", server.pid]).split():
            group.add(int(pid))
        return group

    def slow_disk(self, server: Server, folder: Path, operations: int) -> None:
        """Limits the server to so many operations a second on what new_disk() gave."""
        self.cgroup(server, "io").limit_disk(folder, operations)

    def new_disk(self) -> Path:
        """A file system on a device of its own, so that a limit on it holds up no one else."""
        self.shell("truncate -s 512M image; mkfs.ext4 -q image; mkdir disk")
        self.shell("mount -o loop image disk; chmod 777 disk")
        self.callback(self.shell, "umount --lazy disk")
        return self.folder / "disk"

    def load(
        self, client: Client, clients: int = 1, pause_s: float = 0.02, timed: bool = True
    ) -> None:
        """Each client makes request after request, with pauses of `pause_s` on average."""
        for _ in range(clients):
            self._clients += 1
            arguments = (client, pause_s, timed, random.Random(self._clients))
            threading.Thread(target=self._repeat, args=arguments, daemon=True).start()

    def _repeat(self, client: Client, pause_s: float, timed: bool, dice: random.Random) -> None:
        try:
            request = client()
            while not self._over.wait(pause_s * dice.uniform(0.5, 1.5)):
                start_ns = time.monotonic_ns()
                request()
                if timed:
                    self._requests.append((start_ns, time.monotonic_ns()))
        except Exception as error:
            self._errors.append(error)

    def record(self, *target: Server | int, warm_up_s: float = WARM_UP_S) -> None:
        """Runs `wallprof record -p` on these servers or pids, under the load."""
        pids = ",".join(str(each if isinstance(each, int) else each.pid) for each in target)
        time.sleep(warm_up_s)
        recorder = self._start_recorder("-p", pids, "-d", str(RECORD_S))
        from_ns = time.monotonic_ns()
        time.sleep(RECORD_S if recorder else UNRECORDED_S)
        times_ns = [end - start for start, end in list(self._requests) if start >= from_ns]
        self.measured_ns = int(statistics.mean(times_ns)) if times_ns else None
        if recorder:
            self._finish(recorder)
        self._over.set()
        if self._errors:
            raise RuntimeError("a client failed") from self._errors[0]

    def record_command(self, *command: str) -> None:
        """Runs `wallprof record -- COMMAND` in self.folder. It should take about 2 s."""
        if recorder := self._start_recorder("--", *command):
            self._finish(recorder)
            return
        start_ns = time.monotonic_ns()
        output_of(command, cwd=self.folder)
        self.measured_ns = time.monotonic_ns() - start_ns

    def _start_recorder(self, *target: str) -> subprocess.Popen[str] | None:
        if not self._capture:
            return None
        command = [WALLPROF, "record", "-o", str(self._capture), *target]
        recorder = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        self.callback(recorder.send_signal, signal.SIGINT)
        messages = ""
        for message in recorder.stderr or ():
            messages += message
            if message.startswith("wallprof: recording "):
                return recorder
        raise RuntimeError(f"the recording did not start: {messages}")

    def _finish(self, recorder: subprocess.Popen[str]) -> None:
        messages = recorder.communicate(timeout=120)[1]
        if recorder.returncode != 0:
            raise RuntimeError(f"the recording failed: {messages}")
