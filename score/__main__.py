"""Runs the cases, or judges their kept captures again, and prints the score."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from servers import output_of

from score import WALLPROF
from score.case import GROUPS, Case, all_cases
from score.isolated import run_isolated
from score.judge import Verdict, judge
from score.summary import print_summary, print_verdict


def record(case: Case, folder: Path) -> None:
    """Leaves NAME.wallprof, and in NAME.json what was measured with the fault and without."""
    figures, passing = folder / f"{case.name}.json", folder / f"{case.name}.part"
    figures.unlink(missing_ok=True)
    before_ns = run_isolated(case, True, folder / f"{case.name}.wallprof", passing)
    after_ns = run_isolated(case, False, None, passing) if case.removable else None
    figures.write_text(json.dumps({"before_ns": before_ns, "after_ns": after_ns}))


def judge_kept(case: Case, folder: Path) -> Verdict:
    figures = json.loads((folder / f"{case.name}.json").read_text())
    report = output_of([WALLPROF, "report", folder / f"{case.name}.wallprof", "--format", "json"])
    return judge(case, json.loads(report), **figures)


def words_for(case: Case) -> set[str]:
    return {case.name, case.group, *(["quick"] if case.quick else [])}


def parse_arguments() -> tuple[list[Case], argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="./dev score", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help="or quick, cases or blind")
    parser.add_argument("--list", action="store_true", help="only print the cases' names")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--keep", type=Path, metavar="DIR", help="keep the captures there")
    where.add_argument("--judge", type=Path, metavar="DIR", help="judge those, and record nothing")
    options = parser.parse_args()

    cases, names = list(all_cases().values()), set(options.names)
    if unknown := names.difference(GROUPS, *map(words_for, cases)):
        parser.error(f"no case is called {', '.join(sorted(unknown))}; see --list")
    if names:
        cases = [case for case in cases if names & words_for(case)]
    elif options.judge:
        cases = [case for case in cases if (options.judge / f"{case.name}.json").exists()]
    if not cases:
        parser.error("there is no case to run or judge")
    return cases, options


def score(cases: list[Case], folder: Path, recording: bool) -> bool:
    """Returns whether all could be run. One that could not counts as wrong."""
    verdicts, whole = [], True
    for case in cases:
        try:
            if recording:
                record(case, folder)
            verdicts.append(judge_kept(case, folder))
        except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
            print(error, file=sys.stderr)
            verdicts.append(Verdict(case, False, "the case could not be run"))
            whole = False
        print_verdict(verdicts[-1])
        sys.stdout.flush()
    groups = [group for group in GROUPS if any(case.group == group for case in cases)]
    for group in groups:
        print_summary(f"score/{group}", [each for each in verdicts if each.case.group == group])
    if len(groups) > 1:
        print_summary("all", verdicts)
    return whole


def main() -> int:
    cases, options = parse_arguments()
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    with tempfile.TemporaryDirectory(prefix="wallprof-score-") as scratch:
        folder = (options.keep or options.judge or Path(scratch)).resolve()
        if options.keep:
            folder.mkdir(parents=True, exist_ok=True)
        return 0 if score(cases, folder, not options.judge) else 1


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
