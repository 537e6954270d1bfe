"""
Gives each run a network, mounts and pids of its own, and the CPUs before the rest of the machine.

So a case can change routes and /etc/resolv.conf, and no process outlives it.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from cgroups import Cgroup
from servers import output_of

from score import ROOT
from score.case import Case, all_cases
from score.run import Run

UNSHARE = ("unshare", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child")
TIMEOUT_S = 900


def run_isolated(case: Case, faulty: bool, capture: Path | None, result: Path) -> int | None:
    """Returns Run.measured_ns, which passes through the file `result`."""
    name = f"wallprof-score-{os.getpid()}"
    request = json.dumps([case.name, faulty, str(capture or ""), name, str(result)])
    with Cgroup(name=name) as group:
        group.favour()
        command = [*UNSHARE, sys.executable, "-m", "score.isolated", request]
        child = subprocess.Popen(
            command, cwd=ROOT, preexec_fn=group.enter, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
        )
        try:
            output = child.communicate(timeout=TIMEOUT_S)[0]
        except KeyboardInterrupt:
            # It has had the signal too, and is removing its folders and cgroups.
            child.communicate()
            raise
    if child.returncode != 0:
        raise RuntimeError(f"{case.name} failed: {output.decode(errors='replace')}")
    measured_ns: int | None = json.loads(result.read_text())
    result.unlink()
    return measured_ns


def main() -> None:
    name, faulty, capture, cgroup_name, result = json.loads(sys.argv[1])
    output_of(["ip", "link", "set", "lo", "up"])
    with Run(faulty, Path(capture) if capture else None, cgroup_name) as run:
        all_cases()[name].setup(run)
    Path(result).write_text(json.dumps(run.measured_ns))


if __name__ == "__main__":
    main()
