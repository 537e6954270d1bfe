"""Runs the workloads with planted faults, and reads the findings about them."""

from harness import workload

WINDOW = 0.8


def plant(spawn, family, fault, **options):
    """Returns the process once its fault is under way; .facts are the figures that it gave."""
    process = spawn(workload(f"{family}_faults"), fault, **options).ready()
    process.facts = process.figures()
    return process


def gist(entry):
    """A finding or a link of its chain, as (kind, resource, function)."""
    assert entry["function"] in entry["stack"]
    return entry["kind"], entry["resource"], entry["function"]


def alarming(report):
    """On a busy machine any program waits for a CPU, and is rightly told so."""
    return [
        finding
        for finding in report["findings"]
        if finding["severity"] in ("major", "critical") and finding["kind"] != "runqueue"
    ]
