"""Control groups for tests and benchmarks, on either version of the hierarchy."""

import itertools
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

_numbers = itertools.count()


def hierarchies(controller: str = "cpu") -> list[tuple[int, Path, bool]]:
    """The version and mount point of each hierarchy, and whether it has the controller."""
    found, old_name = [], "blkio" if controller == "io" else controller
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind == "cgroup":
            found.append((1, Path(point), old_name in options.split(",")))
        elif kind == "cgroup2":
            controllers = Path(point, "cgroup.controllers").read_text().split()
            found.append((2, Path(point), controller in controllers))
    return found


class Cgroup:
    """
    A new cgroup, for `with`. On leaving, what is still in it is killed and it is removed.

    It is made under `parent`, or else at the top of the hierarchy of `version`, or else of the
    one with `controller`. `path` is its directory, and `name` what /proc/PID/cgroup shows.
    """

    def __init__(
        self,
        version: int | None = None,
        parent: "Cgroup | None" = None,
        name: str = "",
        controller: str = "cpu",
    ):
        self.controller = controller
        self.version: int
        self.mount: Path
        if parent:
            self.version, self.mount = parent.version, parent.mount
        else:
            fitting = [h for h in hierarchies(controller) if (h[0] == version if version else h[2])]
            if not fitting:
                raise LookupError(f"no such cgroup hierarchy is mounted (version {version})")
            self.version, self.mount, _ = max(fitting, key=lambda hierarchy: hierarchy[2])
        own_name = name or f"wallprof-test-{os.getpid()}-{next(_numbers)}"
        self.path: Path = (parent.path if parent else self.mount) / own_name
        self.name = f"/{self.path.relative_to(self.mount)}"
        self._enabled: list[Path] = []

    def __enter__(self) -> Self:
        self.path.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + 30
        while True:
            # A member outside our PID namespace shows as 0, which kill() would take for us.
            for pid in filter(None, self.pids()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            try:
                self.path.rmdir()
                break
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        for control in reversed(self._enabled):
            with suppress(OSError):  # refused while another cgroup relies on it
                control.write_text(f"-{self.controller}")

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def add(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def enter(self) -> None:
        """Moves the caller in: `preexec_fn=group.enter`."""
        self.add(0)

    def set_quota(self, quota_us: int, period_us: int = 100_000) -> None:
        if self.version == 1:
            (self.path / "cpu.cfs_period_us").write_text(str(period_us))
            (self.path / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            self.enable_controller()
            (self.path / "cpu.max").write_text(f"{quota_us} {period_us}")

    def favour(self) -> None:
        """Gives it the CPUs whenever it wants them, however busy the machine is."""
        if self.version == 1:
            (self.path / "cpu.shares").write_text("262144")
        else:
            self.enable_controller()
            (self.path / "cpu.weight").write_text("10000")

    def limit_memory(self, size_bytes: int) -> None:
        if self.version == 1:
            (self.path / "memory.limit_in_bytes").write_text(str(size_bytes))
        else:
            self.enable_controller()
            (self.path / "memory.max").write_text(str(size_bytes))

    def limit_disk(self, folder: Path, operations: int) -> None:
        """To so many reads and writes a second, on the disk that holds the folder."""
        number = folder.stat().st_dev
        device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        disk = (device.parent if (device / "partition").exists() else device) / "dev"
        name = disk.read_text().strip()
        if self.version == 1:
            for way in ("read", "write"):
                (self.path / f"blkio.throttle.{way}_iops_device").write_text(f"{name} {operations}")
        else:
            self.enable_controller()
            (self.path / "io.max").write_text(f"{name} riops={operations} wiops={operations}")

    def enable_controller(self) -> None:
        """Makes this a group to its controller, which on version 2 its ancestors must allow."""
        for above in reversed(self.path.parents):
            control = above / "cgroup.subtree_control"
            if control.exists() and self.controller not in control.read_text().split():
                control.write_text(f"+{self.controller}")
                self._enabled.append(control)

    def throttled_ns(self) -> int:
        """The kernel's own count, summed over CPUs."""
        stat = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        if self.version == 1:
            return int(stat["throttled_time"])
        return int(stat["throttled_usec"]) * 1000
