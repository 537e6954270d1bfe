"""wallprof works as far as the machine and its rights allow, and says what would cure the rest."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import MS, TIMEOUT, WALLPROF, Capture, time_under, wallprof, workload
from recorder_checks import error_line, ledgers

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
WITH_BPF_RIGHTS = (*AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")
AS_ROOT_WITHOUT_RIGHTS = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")

pytestmark = pytest.mark.patient


def after_mounting(*mounts):
    """The prefix that runs a command with mounts that no other process sees."""
    return ("unshare", "--mount", "sh", "-ec", "\n".join([*mounts, 'exec "$@"']), "-")


def without(*folders):
    return after_mounting(*(f"mount -t tmpfs none {f}" for f in folders if os.path.isdir(f)))


@pytest.fixture
def public():
    """A folder that any user can use, with copies of wallprof and a workload."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        shutil.copy(WALLPROF, f"{name}/wallprof")
        shutil.copy(workload("timed_naps"), name)
        yield Path(name)


def run_copy(public, prefix, *args):
    command = [str(word) for word in (*prefix, public / "wallprof", *args)]
    return subprocess.run(command, capture_output=True, text=True, input="", timeout=TIMEOUT)


def record_naps(public, prefix):
    naps = (public / "timed_naps", 1, 10, 10)
    return run_copy(public, prefix, "record", "-o", public / "c", "--", *naps)


def recorded_naps(public, prefix):
    """Checks time and user stacks. Returns the stacks and all that was said."""
    result = record_naps(public, prefix)
    assert result.returncode == 0, result.stderr
    capture = Capture(public / "c")
    assert sum(t["blocked_ns"] for t in ledgers(capture) if t["comm"] == "napper") >= 90 * MS
    stacks = capture.folded()
    assert time_under(stacks, "napper", "napper", "nap") >= 90 * MS
    return stacks, result.stderr + capture.report()


def test_needs_no_headers_tracefs_or_other_programs(public):
    headers = ("/lib/modules", "/usr/src", "/usr/include")
    tracefs = ("/sys/kernel/tracing", "/sys/kernel/debug")
    stacks, _ = recorded_naps(public, (*without(*headers, *tracefs), "env", "PATH=/nonexistent"))
    assert time_under(stacks, "nap", "do_nanosleep") >= 90 * MS


@pytest.mark.parametrize("prefix", [AS_NOBODY, AS_ROOT_WITHOUT_RIGHTS], ids=["user", "root"])
def test_without_capabilities_the_cure_is_named(prefix, public):
    line = error_line(record_naps(public, prefix), "hint")
    assert re.search("sudo|CAP_BPF", line)
    assert not (public / "c").exists()


def test_cap_bpf_and_cap_perfmon_suffice_for_a_users_own_program(public):
    recorded_naps(public, WITH_BPF_RIGHTS)
    assert (public / "c").stat().st_uid == NOBODY


def test_other_users_program_keeps_its_time_and_the_missing_right_is_named(public, spawn):
    target = spawn(workload("timed_naps"), 1, 100_000, 10).ready()
    target.go()
    args = ("record", "-o", public / "c", "-p", target.pid, "-d", 0.3)
    result = run_copy(public, WITH_BPF_RIGHTS, *args)

    assert result.returncode == 0, result.stderr
    capture = Capture(public / "c")
    assert sum(thread["blocked_ns"] for thread in ledgers(capture)) >= 300 * MS
    assert re.search("sudo|CAP_SYS_PTRACE", result.stderr + capture.report())


def test_hidden_kernel_addresses_cost_only_the_kernels_names(public):
    zeroed = re.sub(r"(?m)^\w+", "0" * 16, Path("/proc/kallsyms").read_text())
    (public / "kallsyms").write_text(zeroed)
    prefix = after_mounting(f"mount --bind {public}/kallsyms /proc/kallsyms")
    stacks, said = recorded_naps(public, prefix)

    assert "kptr_restrict" in said
    names = {line.split()[2] for line in zeroed.splitlines()}
    after_the_call = {frame for s in stacks if "nap" in s for frame in s[s.index("nap") + 1:]}
    assert not after_the_call & names - {"nanosleep", "clock_nanosleep"}


def test_without_btf_the_cure_is_named(public):
    prefix = without("/sys/kernel/btf", "/boot", "/lib/modules", "/usr/lib/debug")
    error_line(record_naps(public, prefix), "BTF", "CONFIG_DEBUG_INFO_BTF")
    doctor = run_copy(public, prefix, "doctor")
    assert doctor.returncode == 1 and "CONFIG_DEBUG_INFO_BTF" in doctor.stdout


def test_report_needs_no_root(public):
    sudo = ("env", f"SUDO_UID={NOBODY}", f"SUDO_GID={NOBODY}")
    recorded_naps(public, sudo)
    public.chmod(0o755)
    result = run_copy(public, AS_NOBODY, "report", public / "c")
    assert (result.returncode, result.stdout) == (0, Capture(public / "c").report())


def test_doctor_names_the_hook_that_a_recording_uses(public):
    recorded_naps(public, ())
    hook = Capture(public / "c").sql("SELECT resume_hook FROM infos")[0][0]
    said = wallprof("doctor").stdout
    assert hook in said and os.uname().release in said
    assert "the hooks on sockets load and attach" in said


def test_doctor_tells_an_ordinary_user_what_is_missing(public):
    result = run_copy(public, AS_NOBODY, "doctor")
    assert result.returncode == 1
    for word in ("CAP_BPF", "CAP_PERFMON", "sudo"):
        assert word in result.stdout
    assert run_copy(public, WITH_BPF_RIGHTS, "doctor").returncode == 0
