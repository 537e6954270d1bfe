"""The quick cases of the score, and the command that runs them."""

import subprocess
import sys

import pytest
from harness import ROOT

from score.case import all_cases

QUICK = [case.name for case in all_cases().values() if case.quick]


def score(*arguments):
    command = [sys.executable, "-m", "score", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("name", QUICK)
def test_case_is_diagnosed_and_judged_the_same_from_its_kept_capture(name, tmp_path):
    run = score("--keep", tmp_path, name)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split()[:2] in (["right", name], ["quiet", name]), run.stdout
    assert score("--judge", tmp_path).stdout == run.stdout


def test_unknown_case_is_refused():
    run = score("no_such_case")
    assert run.returncode == 2 and "no_such_case" in run.stderr


def test_case_that_cannot_be_judged_counts_as_wrong_and_fails_the_run(tmp_path):
    run = score("--judge", tmp_path, "nginx_busy")
    assert run.returncode == 1 and "could not be run" in run.stdout
