"""Faults in commands that run to their end."""

from score.case import Cause, fault
from score.run import Run


@fault(Cause("disk", r"meters\.db"))
def sqlite_import_syncs_every_reading(run: Run) -> None:
    rows = "".join(f"INSERT INTO readings VALUES ({row}, {row % 97});\n" for row in range(600))
    schema = "CREATE TABLE readings (meter, value);"
    run.write({"import.sql": f"PRAGMA synchronous = {run.pick('FULL', 'OFF')};\n{schema}\n{rows}"})
    run.record_command("sqlite3", "meters.db", ".read import.sql")


MAKEFILE = """
PARTS = lexer parser checker emitter
all: $(PARTS:=.o)
%.o: %.c primes.h
\tcc -O1 -c $<
primes.h:
\tpython3 tabulate_primes.py > $@
"""

TABULATE = """
def count_primes(limit):
    return sum(all(n %% d for d in range(2, int(n ** 0.5) + 1)) for n in range(2, limit))

print("#define PRIMES", count_primes(%d))
"""


@fault(Cause("cpu", "tabulate_primes|count_primes"))
def make_waits_for_generated_header(run: Run) -> None:
    run.write({"Makefile": MAKEFILE, "tabulate_primes.py": TABULATE % run.pick(500_000, 10)})
    steps = "".join(f"int step{n}(int x) {{ return x * {n} % PRIMES; }}\n" for n in range(100))
    for part in ("lexer", "parser", "checker", "emitter"):
        run.write({f"{part}.c": f'#include "primes.h"\n{steps}'})
    run.record_command("make", "-s", "-j2")
