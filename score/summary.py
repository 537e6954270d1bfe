"""Prints verdicts."""

from collections.abc import Sequence

from score.judge import Verdict

TOLERANCES = (0.2, 0.1)


def milliseconds(ns: int | None) -> str:
    return "none" if ns is None else f"{ns / 1e6:.1f} ms"


def print_verdict(verdict: Verdict) -> None:
    case = verdict.case
    words = ("MISS", "right") if case.causes else ("ALARM", "quiet")
    print(f"{words[verdict.right]:5}  {case.name:34} {verdict.said}".rstrip())
    if case.causes and not verdict.right:
        print(f"{'':7}true: {'; '.join(map(str, case.causes))}")
    if case.removable:
        before, after = milliseconds(verdict.before_ns), milliseconds(verdict.after_ns)
        error = "" if verdict.error is None else f", off by {verdict.error:+.0%} of the gain"
        predicted = milliseconds(verdict.predicted_ns)
        print(f"{'':7}measured {before} -> {after}, predicted {predicted}{error}")


def print_share(what: str, count: int, total: int) -> None:
    if total:
        print(f"  {what:32} {count:2} of {total:2}  {count / total:4.0%}")


def print_summary(title: str, verdicts: Sequence[Verdict]) -> None:
    """A prediction that is absent, or is made for a wrong cause, counts as off."""
    faults = [verdict for verdict in verdicts if verdict.case.causes]
    healthy = [verdict for verdict in verdicts if not verdict.case.causes]
    errors = [verdict.error for verdict in faults if verdict.case.removable]
    made = [abs(error) for error in errors if error is not None]
    print(f"\n{title}")
    print_share("right first findings", sum(verdict.right for verdict in faults), len(faults))
    print_share("false alarms", sum(not verdict.right for verdict in healthy), len(healthy))
    print_share("predictions made", len(made), len(errors))
    for tolerance in TOLERANCES:
        within = sum(error <= tolerance for error in made)
        print_share(f"within {tolerance:.0%} of the gain", within, len(errors))
