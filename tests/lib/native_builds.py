"""The programs of tests/workloads, built with another C library, linker or debug format."""

from harness import ROOT
from servers import output_of

WORKLOADS = ROOT / "tests/workloads"
FLAGS = ("-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread")
# Debian's musl is as Alpine's: stripped, and without unwind tables.
LINKINGS = {
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
    "musl-static-stripped": ("musl-gcc", "-static", "-s"),
    "glibc-static-stripped": ("gcc", "-static", "-s"),
}


def compiled(folder, command, *sources):
    program = folder / "app"
    paths = [WORKLOADS / source for source in sources]
    output_of([command[0], *FLAGS, *command[1:], "-o", program, *paths], 120, cwd=folder)
    return program
