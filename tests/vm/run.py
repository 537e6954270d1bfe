#!/usr/bin/python3
"""Runs the tests of plan.py in their guests, and ends with the count of them all."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from pathlib import Path

import guest
import kernels
from plan import BY_DEFAULT, GUESTS, Pass

ROOT = Path(__file__).resolve().parents[2]
PYTEST = ["/usr/bin/python3", "-m", "pytest", "-q", "-p", "pytest_timeout", "--color=no"]
COUNTS = re.compile(r"(\d+) passed, (\d+) failed, (\d+) skipped")
PASS_ENDED = re.compile(r"test-vm: exited with (\d+)")
GUEST_SECONDS = 600


def script_for(command, folders):
    variables = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/tmp",
        "CI": os.environ.get("CI", ""),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "WALLPROF_BUILD": folders["build"],
        # Unpacking libc's debug file takes a guest seconds, and tests nothing of its kernel.
        "WALLPROF_DEBUG_DIR": "/nonexistent",
        "WALLPROF_TEST_GUEST": "1",
    }
    lines = [f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()]
    # Programs may hold the tree's own path, so it is mounted there.
    for tag, folder in folders.items():
        path, top = shlex.quote(str(folder)), shlex.quote(f"/{folder.parts[1]}")
        lines.append(f"mkdir -p {path} 2>/dev/null || mount -t tmpfs tmpfs {top}")
        lines.append(f"mkdir -p {path} && mount -t virtiofs -o ro {tag} {path}")
    lines += [f"cd {shlex.quote(str(ROOT))}", f"({command})", 'echo "test-vm: exited with $?"']
    return "\n".join(lines) + "\n"


def pytest_command(one):
    forced = [f"WALLPROF={ROOT}/tests/vm/wallprof-with-flags", f"WALLPROF_TEST_FLAGS={one.flags}"]
    return shlex.join(["env", *(forced if one.flags else []), *PYTEST, *one.tests])


def run_guest(name, kernel, command, build):
    """Returns the counts. QEMU exits with 0 even after a panic, so each pass must report back."""
    folders = {"tree": ROOT, "build": build}
    for folder in folders.values():
        # The guest cannot write to its root. For the host's own root this changes nothing.
        (GUESTS[name].machine.root / folder.parts[1]).mkdir(exist_ok=True)
    counts, status = (0, 0, 0), None
    start = time.monotonic()
    job = script_for(command, folders)
    machine, cpus = GUESTS[name].machine, GUESTS[name].cpus
    for line in guest.console_of(machine, cpus, kernel, job, folders, GUEST_SECONDS):
        print(f"[{name}] {line}\n", end="", flush=True)
        if found := COUNTS.fullmatch(line):
            counts = map(int, found.groups())
        elif found := PASS_ENDED.search(line):
            status = int(found[1])
    ending = "did not end" if status is None else "ended"
    print(f"test-vm: {kernel.name}: a pass {ending}, in {time.monotonic() - start:.0f} s")
    passed, failed, skipped = counts
    return passed, max(failed, int(status != 0)), skipped


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", action="append", choices=GUESTS)
    parser.add_argument("--flags", default="", help="added to each recording of the tests given")
    parser.add_argument("--command", help="a shell command to run in place of the plan")
    parser.add_argument("tests", nargs="*", help="pytest arguments to run in place of the plan")
    options = parser.parse_args()
    if os.geteuid() != 0:
        os.execv(ROOT / "scripts/as-root", ["as-root", sys.executable, *sys.argv])

    # Compiling the tests takes seconds in a guest, which cannot keep the result.
    collect = [*PYTEST[:4], "--collect-only", "-o", "python_files=test_*.py guest_*.py"]
    subprocess.run(collect, cwd=ROOT, capture_output=True)
    jobs = []
    for name in options.only or BY_DEFAULT:
        passes = [Pass(options.tests, options.flags)] if options.tests else GUESTS[name].passes
        commands = [options.command] if options.command else list(map(pytest_command, passes))
        kernel = kernels.fetch(GUESTS[name].machine, GUESTS[name].package)
        jobs.append([(name, kernel, command, options.build.resolve()) for command in commands])
    # A guest uses one CPU of the host. The short passes fill the time that the long ones leave.
    jobs = filter(None, chain(*zip_longest(*jobs)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda job: run_guest(*job), jobs))
    passed, failed, skipped = map(sum, zip(*results))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
