"""What a case states, and the list of all cases."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from score import ROOT
from score.run import Run

GROUPS = ("cases", "blind")

Setup = Callable[[Run], None]


class Cause:
    """
    What a finding must say. `kind` and each of `names` are regular expressions.

    The finding's own kind is `kind`. Each name is found in the finding or its chain. If `behind`
    is given, one link of the chain is that cause. With `queued`, the finding says that most of its
    time is a wait for a free worker. `advice` is for a cause that only the advice tells apart.
    """

    def __init__(
        self,
        kind: str,
        *names: str,
        behind: "Cause | None" = None,
        queued: bool = False,
        advice: str = "",
    ):
        self.kind, self.names, self.behind = kind, names, behind
        self.queued, self.advice = queued, advice

    def __str__(self) -> str:
        parts = (
            self.kind,
            self.names and f"naming {' and '.join(self.names)}",
            self.queued and "mostly queued",
            self.advice and f"advising {self.advice}",
            self.behind and f"behind it {self.behind}",
        )
        return ", ".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    setup: Setup
    causes: tuple[Cause, ...]
    removable: bool
    quick: bool


_cases: dict[str, Case] = {}


def _register(causes: tuple[Cause, ...], removable: bool, quick: bool) -> Callable[[Setup], Setup]:
    def register(setup: Setup) -> Setup:
        name, group = setup.__name__, setup.__module__.split(".")[1]
        if name in _cases:
            raise ValueError(f"two cases are called {name}")
        _cases[name] = Case(name, group, setup, causes, removable, quick)
        return setup

    return register


def fault(
    cause: Cause, *others: Cause, removable: bool = True, quick: bool = False
) -> Callable[[Setup], Setup]:
    """With several causes, as many first findings must be those, in any order."""
    return _register((cause, *others), removable, quick)


def healthy(quick: bool = False) -> Callable[[Setup], Setup]:
    return _register((), False, quick)


def all_cases() -> dict[str, Case]:
    for group in GROUPS:
        for module in pkgutil.iter_modules([str(ROOT / "score" / group)]):
            importlib.import_module(f"score.{group}.{module.name}")
    return _cases
