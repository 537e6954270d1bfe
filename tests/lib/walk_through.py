"""
Runs the commands of docs/walk-through.md: the lines that start with `$ ` in its console blocks.

Run as a program, by root, it writes their output into the page and takes its pictures again.
"""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from harness import ROOT, TIMEOUT, WALLPROF

PAGE = ROOT / "docs/walk-through.md"
BLOCK = re.compile(r"^```console\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ (.*)", re.M)
# Ends each command's part of the output.
STATUS = re.compile(r"\x1e(\d+)\n")
# We are root already, and sudo would take the program under test off the PATH.
PRELUDE = 'sudo() { "$@"; }\n'
PICTURES = {"before.html": (1200, 760), "front.svg": (1200, 420)}


def run(folder):
    """Each command with its exit status and standard output. All files are made under `folder`."""
    commands = COMMAND.findall("".join(BLOCK.findall(PAGE.read_text())))
    script = PRELUDE + "".join(f"{command}\nprintf '\\036%d\\n' $?\n" for command in commands)
    (folder / "wallprof").symlink_to(Path(WALLPROF).resolve())
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "TMPDIR": str(folder)}
    # On a crowded machine the shop's worst wait would rightly be the one for a CPU.
    bash = ["nice", "-n", "-15", "bash", "-c", script]
    with open(folder / "output", "w") as output:
        shell = subprocess.Popen(bash, cwd=ROOT, env=environment, stdout=output, process_group=0)
    try:
        shell.wait(TIMEOUT)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    parts = STATUS.split((folder / "output").read_text())
    return list(zip(commands, map(int, parts[1::2]), parts[:-1:2], strict=True))


def write_output(steps):
    texts = (f"$ {command}\n{output}" for command, _, output in steps)

    def fill(block):
        return "```console\n" + "".join(next(texts) for _ in COMMAND.findall(block[1])) + "```"

    PAGE.write_text(BLOCK.sub(fill, PAGE.read_text()))


def take_pictures(folder):
    from browser import Chromium  # the test needs no browser

    with closing(Chromium()) as browser:
        for name, (width, height) in PICTURES.items():
            [path] = folder.glob(f"*/{name}")
            browser.open(path, width, height)
            browser.until(lambda: "check_stock" in browser.driver.page_source)
            browser.driver.save_screenshot(str(PAGE.with_suffix("") / f"{path.stem}.png"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_output(run(Path(temporary)))
        take_pictures(Path(temporary))
