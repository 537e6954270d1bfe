"""Locks of a real .NET program, named through its perf map."""

import os
from pathlib import Path

import pytest
from stacks import advice, assert_is_wait, environment, figures_and_awake_ns
from toolchains import DOTNET_SETTINGS, WORKLOADS, dotnet, dotnet_build

MAP = {"DOTNET_PerfMapEnabled": "3"}
NOTHING_PRECOMPILED = {"DOTNET_ReadyToRun": "0"}
GATES = {
    "monitor": (".NET monitor", "Shop::CheckStock"),
    "lock": (".NET lock", "Shop::Book"),
    "semaphore": ("SemaphoreSlim", "Shop::Query"),
}


@pytest.fixture
def profile(spawn, record):
    maps = []

    def run(settings):
        program = dotnet_build(WORKLOADS / "stacks/Shop.cs")
        target = spawn(dotnet(), program, env={**os.environ, **DOTNET_SETTINGS, **settings})
        maps.append(Path(f"/tmp/perf-{target.pid}.map"))
        recording = record("-p", target.ready().pid, env=environment())
        waited, awake_ns = figures_and_awake_ns(target, target.pid)
        return recording.stop(), waited, awake_ns

    yield run
    for path in maps:
        path.unlink(missing_ok=True)


def test_each_kind_of_lock_is_named_with_its_method_and_its_holder(profile):
    capture, waited, awake_ns = profile({**MAP, **NOTHING_PRECOMPILED})
    findings = capture.json()["findings"]
    locks = {(found["resource"], found["function"]): found for found in findings
             if found["kind"] == "lock"}

    for gate, key in GATES.items():
        assert_is_wait(locks[key]["ns"], waited[gate], awake_ns)
        assert locks[key]["chain"][0]["function"] == "Shop::FetchPrice"
    assert "DOTNET_" not in advice(capture)


@pytest.mark.parametrize("settings", [MAP, NOTHING_PRECOMPILED], ids=["map", "no-map"])
def test_a_program_with_unnamed_methods_is_told_both_settings(profile, settings):
    capture, _, _ = profile(settings)

    assert "DOTNET_PerfMapEnabled=3 DOTNET_ReadyToRun=0" in advice(capture)
