"""Compares a JSON report with what a case states."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from score.case import Case, Cause

Json = dict[str, Any]

ALARMS = ("major", "critical")
# Not the advice, whose general words would match by luck.
NAMING_KEYS = ("resource", "stack", "source", "command_line", "blocker", "comm", "type")


@dataclass(frozen=True)
class Verdict:
    case: Case
    right: bool
    said: str
    before_ns: int | None = None
    after_ns: int | None = None
    predicted_ns: int | None = None

    @property
    def error(self) -> float | None:
        """How far the prediction was off, as a share of the measured gain."""
        if self.predicted_ns is None or self.before_ns is None or self.after_ns is None:
            return None
        return (self.predicted_ns - self.after_ns) / max(self.before_ns - self.after_ns, 1)


def texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def names_in(finding: Json) -> list[str]:
    names = list(texts([finding.get(key) for key in NAMING_KEYS]))
    for link in finding.get("chain", []):
        names += names_in(link)
    return names


def is_queued(finding: Json) -> bool:
    mostly = 2 * finding.get("queued_ns", 0) > finding.get("request_ns", 0)
    return bool(mostly or finding.get("type") == "worker")


def matches(finding: Json, cause: Cause) -> bool:
    names, links = names_in(finding), finding.get("chain", [])
    return (
        re.fullmatch(cause.kind, finding["kind"]) is not None
        and all(any(re.search(pattern, name) for name in names) for pattern in cause.names)
        and (not cause.queued or is_queued(finding))
        and re.search(cause.advice, finding.get("advice") or "") is not None
        and (cause.behind is None or any(matches(link, cause.behind) for link in links))
    )


def are_first(findings: Sequence[Json], causes: Sequence[Cause]) -> bool:
    """A cause that is called minor is missed: the report would say that all is well."""
    first = findings[:len(causes)]
    if len(first) < len(causes) or first[0]["severity"] not in ALARMS:
        return False
    return any(all(map(matches, first, order)) for order in permutations(causes))


def describe(finding: Json) -> str:
    place = (finding.get("source") or {}).get("function") or finding.get("function")
    words = [finding["severity"], finding["kind"], finding["resource"], place and f"in {place}"]
    links = [f"{link['kind']} {link['resource']}".strip() for link in finding.get("chain", [])]
    return " < ".join([" ".join(filter(None, words)), *links])


def judge(case: Case, report: Json, before_ns: int | None, after_ns: int | None) -> Verdict:
    findings: list[Json] = report["findings"]
    if not case.causes:
        causes = report.get("requests", {}).get("causes", [])
        alarms = [each for each in findings + causes if each["severity"] in ALARMS]
        return Verdict(case, not alarms, describe(alarms[0]) if alarms else "")

    right = are_first(findings, case.causes)
    said = "; ".join(map(describe, findings[:len(case.causes)])) or "nothing"
    predicted = findings[0].get("predicted", {}) if right else {}
    if "elapsed_ns" in predicted:
        return Verdict(case, right, said, report["window_ns"], after_ns, predicted["elapsed_ns"])
    return Verdict(case, right, said, before_ns, after_ns, predicted.get("mean_ns"))
