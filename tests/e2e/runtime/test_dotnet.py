"""Locks of a real .NET program, started with no setting before the recording."""

import os
from pathlib import Path

import pytest
from stacks import advice, assert_is_wait, environment, figures_and_awake_ns
from toolchains import DOTNET_SETTINGS, WORKLOADS, dotnet, dotnet_build

STARTS = {
    "fresh": ({},),
    "hot": ({}, "hot"),
    "perf-map": ({"DOTNET_PerfMapEnabled": "3", "DOTNET_ReadyToRun": "0"},),
}
GATES = {
    "monitor": (".NET monitor", "Shop::CheckStock"),
    "lock": (".NET lock", "Shop::Book"),
    "semaphore": ("SemaphoreSlim", "Shop::Query"),
}


@pytest.fixture
def profile(spawn, record):
    maps = []

    def run(settings, *arguments):
        program = dotnet_build(WORKLOADS / "stacks/Shop.cs")
        settings = {**os.environ, **DOTNET_SETTINGS, **settings}
        target = spawn(dotnet(), program, *arguments, env=settings)
        maps.append(Path(f"/tmp/perf-{target.pid}.map"))
        recording = record("-p", target.ready().pid, env=environment())
        waited, awake_ns = figures_and_awake_ns(target, target.pid)
        return recording.stop(), waited, awake_ns

    yield run
    for path in maps:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("start", STARTS)
def test_each_kind_of_lock_is_named_with_its_method_and_its_holder(profile, start):
    capture, waited, awake_ns = profile(*STARTS[start])
    findings = capture.json()["findings"]
    locks = {(found["resource"], found["function"]): found for found in findings
             if found["kind"] == "lock"}

    for gate, key in GATES.items():
        assert_is_wait(locks[key]["ns"], waited[gate], awake_ns)
        assert locks[key]["chain"][0]["function"] == "Shop::FetchPrice"
    # The pool's threads at rest are no finding.
    assert all(found["function"].startswith("Shop") for found in findings
               if found["severity"] == "major" and found["kind"] not in ("cpu", "runqueue"))
    assert "DOTNET_" not in advice(capture)
