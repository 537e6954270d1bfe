"""Boots a kernel under QEMU, with this machine's programs and the source tree, read-only."""

import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import kernels

HERE = Path(__file__).resolve().parent

# With a thread for each CPU, QEMU 7.2 now and then hangs a kernel that patches its own code, as
# switching a tracepoint on does.
QEMU_OPTIONS = (
    "-accel tcg,thread=single -m 2G"
    " -object memory-backend-memfd,id=ram,size=2G,share=on -numa node,memdev=ram"
    " -nodefaults -nic none -display none -serial stdio -no-reboot"
).split()
# The kernel's check of its timer fails if the host holds QEMU up just then.
KERNEL_OPTIONS = (
    "loglevel=4 mitigations=off init_on_alloc=0 no_timer_check panic=-1 softlockup_panic=1"
)


@contextmanager
def child(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def shared(tag, folder, work):
    """Yields QEMU's options for a virtiofs file system of that tag."""
    socket = work / f"{tag}.socket"
    command = ["unshare", "--mount", HERE / "share-folder", folder, socket]
    with tempfile.TemporaryFile("w+") as log, child(command, stderr=log) as server:
        while not socket.exists():
            if server.poll() is not None:
                log.seek(0)
                raise SystemExit(f"test-vm: cannot share {folder} with the guest: {log.read()}")
            time.sleep(0.01)
        yield [
            *("-chardev", f"socket,id={tag},path={socket}"),
            *("-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"),
        ]


def console_of(machine, cpus, kernel, job, folders, seconds):
    """Runs the script `job`, and yields the console's lines. `folders` maps tags to paths."""
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wallprof-vm-")))
        command = [
            *("timeout", "--foreground", str(seconds), *machine.qemu.split(), *QEMU_OPTIONS),
            # One more CPU starts offline, so that a test can make a gap in the numbers.
            *("-smp", str(cpus + 1), "-kernel", kernel / "vmlinuz"),
            *("-append", f"{KERNEL_OPTIONS} maxcpus={cpus} {machine.options}"),
            *("-initrd", kernels.make_initramfs(machine, kernel, job, work)),
        ]
        for tag, folder in {"system": machine.root, **folders}.items():
            command += stack.enter_context(shared(tag, folder, work))
        qemu = stack.enter_context(child(command, stdout=subprocess.PIPE))
        for line in qemu.stdout:
            yield line.decode(errors="backslashreplace").rstrip("\r\n")
