"""What all the BCC tools have in common: help, refusals, symlinks, and how they end."""

import os
import shlex
import signal
import subprocess

import pytest
from bcc import Tool, perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import BUILD, ROOT, WALLPROF, wallprof

STACK_FLAGS = "-U -K -d -f --stack-storage-size"
FLAGS = {
    "offcputime": STACK_FLAGS + " -p -t -u -k -s -m -M --state",
    "offwaketime": STACK_FLAGS + " -p -t -u -k -m -M --state",
    "wakeuptime": "-u -p -v -f -m -M --stack-storage-size",
    "profile": STACK_FLAGS + " -p -L -F -c -a -I -C -A --hash-storage-size",
    "runqlat": "-T -m -P -L --pidnss -p",
    "runqlen": "-T -O -C",
    "runqslower": "-P -p -t",
    "cpudist": "-O -T -m -P -L -p -I -e",
    "execsnoop": "-T -t -x -u -q -n -l -U -C -M -P --max-args",
    "exitsnoop": "-t --utc -p --label -x --per-thread",
    "threadsnoop": "",
    "syscount": "-p -t -c -i -d -T -x -e -L -m -P -l --syscall --exec",
    "hardirqs": "-T -N -C -d -c",
    "softirqs": "-T -N -C -d -c",
    "killsnoop": "-x -p -T -s",
    "filetop": "-a -C -r -s -p --read-only --write-only -d",
}
NO_RIGHTS = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")

pytestmark = pytest.mark.patient


@pytest.mark.parametrize("name", FLAGS)
def test_help_has_bccs_flags_and_examples_that_are_accepted(name):
    options, examples = wallprof(name, "--help").stdout.split("\nexamples:\n")
    for flag in (*FLAGS[name].split(), "--json", "--cgroup"):
        assert f" {flag}," in options or f" {flag} " in options
    assert len(examples.splitlines()) >= 2
    for example in examples.splitlines():
        words = shlex.split(example.strip().split("  ")[0])
        # Without rights, a good command line gets as far as that error and traces nothing.
        result = wallprof(*words[1:], status=1, prefix=NO_RIGHTS)
        assert words[:2] == ["wallprof", name] and len(result.stderr.splitlines()) == 1
        assert "permission denied; hint: " in result.stderr or "cannot find" in result.stderr


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("runqlat -x", "unknown option -x"),
        ("runqlat -p", "-p needs a value"),
        ("runqlat abc", "INTERVAL"),
        ("runqlat 0", "INTERVAL must be more than 0"),
        ("runqlat 1 2 3", "unexpected argument '3'"),
        ("runqlat -P -L", "-L cannot be used with -P"),
        ("runqlat --ebpf", "compiled in"),
        ("cpudist -I -p 1", "the idle task is in no process"),
        ("runqslower -p 1 -t 1", "second target"),
        ("hardirqs -C -d", "-d cannot be used with -C"),
        ("softirqs -c 99999", "there is no CPU 99999"),
        ("execsnoop -n (", "bad pattern"),
        ("execsnoop -u no-such-user", "no such user"),
        ("execsnoop --cgroupmap x", "use --cgroup PATH"),
        ("killsnoop -s 9,NOPE", "numbers or names"),
        ("syscount -e EWHAT", "such as ENOENT"),
        ("syscount --syscall nope", "syscount -l"),
        ("syscount -p 1 --exec true", "second target"),
        ("filetop -s size", "rbytes"),
        ("offcputime -U -K", "-K cannot be used with -U"),
        ("offcputime -s -f", "-f cannot be used with -s"),
        ("offcputime -m 10 -M 5", "-M is less than -m"),
        ("offcputime --state D", "uninterruptible"),
        ("profile -F 9 -c 1000000", "-c cannot be used with -F"),
        ("triage --format xml", "text or json"),
        ("triage -d 0.01", "at least"),
    ],
)
def test_a_bad_command_line_gets_one_line_and_status_2(line, complaint):
    result = wallprof(*line.split(), status=2, prefix=NO_RIGHTS)
    assert complaint in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_a_missing_target_is_named():
    assert "no such process" in wallprof("runqlat", "-p", 0x7FFFFFF0, status=1).stderr
    assert "no such cgroup" in wallprof("execsnoop", "--cgroup", "/no/such", status=1).stderr


def test_only_install_compat_makes_symlinks_and_it_replaces_nothing(lab, tmp_path):
    def make(goal):
        command = ["make", "-s", "-o", f"{BUILD}/wallprof", f"BUILD={BUILD}", f"PREFIX={tmp_path}"]
        subprocess.run([*command, goal], cwd=ROOT, check=True, capture_output=True)
        return set(os.listdir(tmp_path / "bin"))

    assert make("install") == {"wallprof"}
    (tmp_path / "bin/profile").write_text("another's")
    assert make("install-compat") >= {"wallprof", *FLAGS}
    tool = Tool(lab.isolate(), [tmp_path / "bin/runqlen"]).ready().stop()
    assert tool.out.startswith("Sampling run queue length... Hit Ctrl-C to end.\n")
    assert make("uninstall") == {"profile"}
    assert (tmp_path / "bin/profile").read_text() == "another's"


def test_sigterm_and_the_targets_end_each_give_a_whole_report(lab):
    work = lab.work("tool_events", "calls")
    terminated, outliving = (lab.tool("syscount", "-p", work.pid) for _ in range(2))
    perform(work)
    terminated.process.popen.send_signal(signal.SIGTERM)
    assert terminated.wait().table("SYSCALL")[0] == ["getppid", "5000"]
    work.go()
    assert outliving.wait().table("SYSCALL")[0] == ["getppid", "5000"]


def test_a_closed_pipe_ends_the_tool(lab):
    tool = lab.isolate().start(WALLPROF, "runqlat", 0.02, stderr=subprocess.PIPE)
    tool.popen.stdout.readline()
    tool.popen.stdout.close()
    assert "broken pipe" in tool.popen.stderr.read() and tool.popen.wait() == 1


def test_a_hostile_name_stays_text(lab):
    script = r"printf 'a;\033[2J\nb' >/proc/self/comm; echo ready; read x; echo done; read x"
    shell = lab.start("sh", "-c", script).ready()
    lines = (["runqlat", "-P"], ["syscount", "-P"], ["offcputime"], ["offcputime", "-f"])
    tools = [lab.tool(*line, "-p", shell.pid) for line in lines]
    perform(shell)
    for tool, name in zip(tools, ["a;"] * 3 + ["a:"]):
        assert name + r"\x1b[2J\x0ab" in tool.stop().out and "\x1b" not in tool.out
