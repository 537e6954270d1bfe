"""A host of the tests' own for containers, and real Podman on it."""

import os
import re
import shutil
import signal
import tarfile
from contextlib import suppress
from pathlib import Path

from cgroups import hierarchies
from harness import TIMEOUT, Process, Recording
from procfs import wait_until
from servers import output_of

# Podman and runc keep some state in these, whatever they are told.
HIDDEN = ("/run", "/var/lib", "/dev/shm")
CONTAINERS_CONF = """
[containers]
default_ulimits = []
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
image_copy_tmp_dir = "{folder}"
runtime = "runc"
tmp_dir = "{folder}/tmp"
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
"""
STORAGE_CONF = """
[storage]
driver = "{driver}"
graphroot = "{folder}/graph"
rootless_storage_path = "{folder}/graph"
runroot = "{folder}/run"
"""


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


class Host:
    """
    For `with`: PID, mount and network namespaces, which a command enters by the prefix `inside`.
    Leaving ends all that runs there, and removes the cgroups under `cgroup`.
    """

    def __enter__(self):
        self.cgroup = f"/wallprof-test-{os.getpid()}-{id(self):x}"
        mounts = "".join(f"mount -t tmpfs tmpfs {folder} && " for folder in HIDDEN)
        # `cat` ends with its input, so nothing outlives a test that is killed.
        script = f"{mounts}ip link set lo up && echo ready && exec catatonit -- cat"
        namespaces = ("--pid", "--mount", "--net")
        self._holder = Process(
            ["unshare", *namespaces, "--fork", "--mount-proc", "--kill-child", "sh", "-c", script]
        ).ready()
        self.pid = only_child(self._holder.pid)
        self.inside = ("nsenter", f"--target={self.pid}", *namespaces)
        return self

    def __exit__(self, *_):
        self._holder.kill()
        wait_until(self._remove_cgroups, "the containers are gone")

    def _remove_cgroups(self):
        tops = [Path(f"{mount}{self.cgroup}") for _, mount, _ in hierarchies()]
        for top in tops:
            for folder, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
        return not any(top.exists() for top in tops)

    def output_of(self, *command):
        return output_of([str(word) for word in (*self.inside, *command)], TIMEOUT)

    def record(self, path, action, *arguments):
        """Returns a capture of the time that action() takes, and its result."""
        recording = Recording(path, *arguments, prefix=self.inside)
        try:
            result = action()
            os.kill(only_child(recording.pid), signal.SIGINT)  # nsenter passes on no signal
            return recording.wait(), result
        finally:
            recording.kill()


def libraries_of(program):
    return re.findall(r"(/\S+) \(0x", output_of(["ldd", str(program)]))


class Podman:
    """With its storage and networks in `folder`. With a `user`, it is rootless."""

    def __init__(self, host, folder, user=None):
        self.host, self.folder = host, folder
        settings = {"folder": folder, "driver": "vfs" if user else "overlay"}
        (folder / "containers.conf").write_text(CONTAINERS_CONF.format(**settings))
        (folder / "storage.conf").write_text(STORAGE_CONF.format(**settings))
        self.command = [
            *("env", "-i", "PATH=/usr/sbin:/usr/bin", f"HOME={folder}"),
            f"XDG_RUNTIME_DIR={folder}" if user else "XDG_RUNTIME_DIR=",
            f"CONTAINERS_CONF={folder}/containers.conf",
            f"CONTAINERS_STORAGE_CONF={folder}/storage.conf",
            "podman",
        ]
        self.placement = () if user else ("--cgroup-parent", host.cgroup)
        if user:
            shutil.chown(folder, user, user)
            as_user = ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")
            self.command = [*as_user, *self.command]

    def __call__(self, *words):
        return self.host.output_of(*self.command, *words).strip()

    def make_image(self, name, files, *changes):
        """`files` maps each path in the image to a file of this machine."""
        archive = self.folder / f"{name}.tar"
        with tarfile.open(archive, "w", dereference=True) as tar:
            for inner, outer in files.items():
                tar.add(outer, inner.lstrip("/"))
        self("import", "--quiet", *(f"--change={change}" for change in changes), archive, name)
        archive.unlink()

    def start(self, name, image, *arguments, options=("--network=none",)):
        """Returns the container's id."""
        log = f"--log-opt=path={self.folder}/{name}.log"
        place = () if "--pod" in options else self.placement
        run = ("run", "--detach", "--pull=never", "--name", name, log, *place, *options)
        return self(*run, f"localhost/{image}", *arguments)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def run(self, name, *arguments, **options):
        """Starts a workload, and returns once it is ready."""
        container = self.start(name, *arguments, **options)
        wait_until(lambda: " ready\n" in self.log(name), f"{name} is ready")
        return container

    def remove(self, *names):
        self("rm", "--force", "--time=0", *names)
