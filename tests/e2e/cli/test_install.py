"""Every way to install gives a program that does the main job, and a manual that matches it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, TIMEOUT, Capture, wallprof
from stacks import built, environment, from_main, install, only_nap
from terminals import Terminal

# In CI these builds get only the CPU time that the recording tests leave.
pytestmark = [pytest.mark.clockless, pytest.mark.timeout(600)]

OUR_OWN = ("MAKE", "MFLAGS", "WALLPROF")
CLEAN = {name: value for name, value in environment().items() if not name.startswith(OUR_OWN)}


def run(*command, **options):
    options = {"env": CLEAN, "capture_output": True, "text": True, "timeout": TIMEOUT, **options}
    result = subprocess.run([str(word) for word in command], **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    build = os.path.relpath(BUILD, ROOT)
    return run("make", "--silent", "-C", ROOT, f"BUILD={build}", *arguments, timeout=None)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_main_job(*program, target=built("napper-one"), **options):
    report = run(*program, "--", target, **options)

    assert "main > outer > nap_one" in report and "sleep in nap_one" in report
    assert run(*program, "--version") == wallprof("--version").stdout


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    make("install", f"DESTDIR={folder}")
    return folder / "usr/local/share"


@pytest.fixture(scope="module")
def flags():
    """The flags at the start of a line of each command's --help."""
    commands = re.findall(r"^  (\w+)  ", wallprof("--help").stdout, re.M)
    assert {"run", "report", "runqlat"} <= set(commands)

    def listed(command):
        found = re.findall(r"^  +(?:(-\w), )?(--?\w[\w-]*)", wallprof(command, "-h").stdout, re.M)
        return {flag for pair in found for flag in pair if flag}

    return {command: listed(command) for command in commands}


def test_the_package_installs_runs_and_leaves_nothing_behind(tmp_path):
    make("deb", f"DEB_OUT={tmp_path}")
    (package,) = tmp_path.glob("*.deb")
    root, database = tmp_path / "root", tmp_path / "dpkg"
    for folder in (root, database / "updates", database / "info"):
        folder.mkdir(parents=True)
    # dpkg checks the package's dependencies against what this machine has.
    shutil.copy("/var/lib/dpkg/status", database)
    shutil.copy("/var/lib/dpkg/info/format", database / "info")
    dpkg = ("dpkg", f"--instdir={root}", f"--admindir={database}", "--log=/dev/null")

    run(*dpkg, "--path-include=*", "--install", package)
    program = root / "usr/bin/wallprof"
    check_main_job(program, cwd=tmp_path)
    assert files_in(root / "usr/share") >= {
        "bash-completion/completions/wallprof",
        "doc/wallprof/copyright",
        "doc/wallprof/deploy/wallprof.service",
        "man/man1/wallprof.1.gz",
        "zsh/vendor-completions/_wallprof",
    }
    version = run("dpkg-deb", "--field", package, "Version")
    assert run(program, "--version") == f"wallprof {version}"
    assert "FIRST CAUSE" in run(program, "top", "-p", os.getpid(), "-d", 0.1)
    depends = re.findall(r"(?:^|, )([\w.+-]+)", run("dpkg-deb", "--field", package, "Depends"))
    provided = {Path(path).name for path in run("dpkg-query", "--listfiles", *depends).split("\n")}
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", program))
    assert needed and set(needed) <= provided

    run(*dpkg, "--purge", "wallprof")
    assert files_in(root) == set()


def test_the_files_for_deploying_are_installed_with_the_manual(share):
    assert files_in(share / "doc/wallprof/deploy") == files_in(ROOT / "deploy")


def test_a_clone_builds_installs_and_uninstalls(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "my prefix"
    # Under sudo the checkout is another user's.
    (tmp_path / "gitconfig").write_text("[safe]\n\tdirectory = *\n")
    git = {**CLEAN, "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone, env=git)
    # Without optimisation, the build takes half the time.
    in_clone = ("make", "-sC", clone, f"-j{os.cpu_count()}", "CFLAGS=-O0", f"PREFIX={prefix}")

    run(*in_clone, "install", timeout=None)
    assert run("git", "-C", clone, "status", "--porcelain") == ""
    shutil.rmtree(clone / "build")
    check_main_job(prefix / "bin/wallprof", cwd=tmp_path)

    run(*in_clone, "uninstall")
    assert files_in(prefix) == set()


@pytest.fixture(scope="module")
def static():
    make("static")
    return BUILD / "static/wallprof"


def test_the_static_file_works_alone_in_an_empty_root(static, tmp_path):
    shutil.copy(static, tmp_path)
    install("napper-static", tmp_path / "app")
    for name in ("proc", "sys"):
        (tmp_path / name).mkdir()
    enter = 'mount -R /proc "$0/proc" && mount -R /sys "$0/sys" && exec chroot "$0" /wallprof "$@"'
    inside = ("unshare", "--mount", "sh", "-c", enter, tmp_path)

    check_main_job(*inside, target="/app")
    run(*inside, "record", "-o", "/app.wallprof", "--", "/app")
    assert "<html" in run(*inside, "report", "/app.wallprof", "--format", "html")
    assert from_main(only_nap(Capture(tmp_path / "app.wallprof"))) == ("outer", "nap_one")
    (tmp_path / "saved").write_text("main;größe 1\n", encoding="utf-16")
    assert "größe" in run(*inside, "flame", "/saved")
    with Terminal(*inside, "top", "-p", os.getpid(), "--interval", 0.1, LANG="C") as terminal:
        terminal.wait_for("FIRST CAUSE")
        terminal.press("q")
        assert terminal.wait_for_exit() == 0 and terminal.is_as_found() and terminal.was_taken()
    assert run(*inside, "--help") == wallprof("--help").stdout


def test_the_static_file_says_that_it_cannot_push(static):
    push = ("--listen", "none", "--keep", "0", "--pyroscope", "http://127.0.0.1:1")
    command = [static, "agent", "--pid", str(os.getpid()), *push]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)

    assert result.returncode == 1 and "cannot push" in result.stderr


def test_the_static_file_gets_debug_files_from_debuginfod_find(static, tmp_path):
    finder = tmp_path / "debuginfod-find"
    finder.write_text(f"#!/bin/sh\necho {shlex.quote(built('napper-one.debug'))}\n")
    target = install("napper-one.linked", tmp_path / "app")
    settings = {"PATH": str(tmp_path), "DEBUGINFOD_URLS": "http://127.0.0.1:1"}

    assert "debuginfod-find cannot be run" in run(static, "--", target, env=settings)
    finder.chmod(0o755)
    check_main_job(static, target=target, env=settings)


def test_the_man_page_is_valid_and_has_every_flag(share, flags):
    page = share / "man/man1/wallprof.1"
    assert run("mandoc", "-T", "lint", "-W", "warning", page) == ""

    text = re.sub(".\b", "", run("mandoc", "-T", "ascii", "-O", "width=200", page))
    sections = dict(re.findall(r"^   wallprof (\w+)\n((?:\n|    .*\n)+)", text, re.M))
    assert sections.keys() == flags.keys()
    for command, section in sections.items():
        assert flags[command] <= set(re.findall(r"--?[\w-]+", section)), command
    assert wallprof("--version").stdout.strip() in text


def bash_offers(share, lines, folder):
    script = '. /usr/share/bash-completion/bash_completion; . "$0"; for COMP_LINE; do'
    script += ' read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"; COMP_POINT=${#COMP_LINE};'
    script += ' [[ $COMP_LINE != *" " ]] || COMP_WORDS+=("");'
    script += ' COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _wallprof; echo "${COMPREPLY[*]}"; done'
    completion = share / "bash-completion/completions/wallprof"
    output = run("bash", "-c", script, completion, *lines, cwd=folder)
    return [set(line.split()) for line in output.splitlines()]


def zsh_offers(share, lines, folder):
    output = run("zsh", "-f", ROOT / "tests/e2e/cli/complete.zsh", share / "zsh/site-functions",
                 *lines, cwd=folder)
    return [set(line.split()) for line in output.splitlines()]


@pytest.mark.parametrize("offers", [bash_offers, zsh_offers])
def test_completion_offers_every_command_and_flag(share, flags, offers, tmp_path):
    lines = ["wallprof ", "wallprof -", *(f"wallprof {command} -" for command in flags)]
    commands, bare, *by_command = offers(share, lines, tmp_path)

    assert commands == flags.keys()
    assert bare - {"--"} == flags["run"] | {"--help", "--version"}
    for command, offered in zip(flags, by_command, strict=True):
        assert offered - {"--"} == flags[command] | {"--help"}, command


@pytest.mark.parametrize("offers", [bash_offers, zsh_offers])
def test_completion_offers_values(share, offers, tmp_path):
    (tmp_path / "slow.wallprof").touch()
    wanted = {
        "wallprof report sl": {"slow.wallprof"},
        "wallprof report x -o sl": {"slow.wallprof"},
        "wallprof report x --format f": {"folded"},
        "wallprof report x --format=s": {"svg"},
        "wallprof locks --format j": {"json"},
        "wallprof --resume-hook s": {"sched_exit", "sys_exit"},
        "wallprof record -d ": set(),
        "wallprof record -o x -- unshar": {"unshare"},
    }

    assert dict(zip(wanted, offers(share, wanted, tmp_path), strict=True)) == wanted


def test_completing_a_process_name_does_not_run_it(share, spawn, tmp_path):
    spawn(install("napper-one", tmp_path / "$(>planted)"), "wait").ready()
    (offered,) = bash_offers(share, ["wallprof --comm "], tmp_path)

    assert r"\$\(\>planted\)" in offered
    assert not (tmp_path / "planted").exists()
