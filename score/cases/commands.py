"""make, and the shell."""

from score.case import Cause, fault
from score.programs import backend
from score.run import Run

MAKEFILE = """
all: a b c d
a b c d: first
\thead -c 20M /dev/zero | sha256sum > $@
first:
\t%s > $@
"""


@fault(Cause("network", r":9000\b", "curl"), quick=True)
def make_waits_for_download(run: Run) -> None:
    run.start(backend(run.pick(1.5, 0)))
    run.write({"Makefile": MAKEFILE % "curl -s --noproxy '*' http://127.0.0.1:9000/"})
    run.record_command("make", "-sj2")


@fault(Cause("cpu", r"\bxz\b"))
def make_serial_step(run: Run) -> None:
    run.shell("head -c 4M /dev/urandom > assets")
    run.write({"Makefile": MAKEFILE % run.pick("xz -T1 < assets", "cat assets")})
    run.record_command("make", "-sj2")


@fault(Cause("cpu", r"\bgzip\b"))
def pipeline_slow_middle_stage(run: Run) -> None:
    middle = run.pick("gzip -9", "cat")
    run.record_command("sh", "-c", f"seq 5000000 | {middle} | md5sum > sum")


@fault(Cause("lock", r"deploy\.lock"))
def script_waits_for_file_lock(run: Run) -> None:
    """The holder lets go 1.5 s after the script has begun."""
    run.shell("mkfifo held begun")
    holder = f"echo > held; cat begun; sleep {run.pick(1.5, 0)}"
    run.spawn(f"flock deploy.lock sh -c '{holder}'")
    run.shell("cat held")
    run.record_command("sh", "-c", ": > begun; sleep 0.2; flock deploy.lock seq 3000000 > numbers")
