"""Why the recorder reads its rings with src/trace/ring.c, and not with libbpf's reader."""

import subprocess
from collections.abc import Iterator

from benchlib import BUILD, Effort, Figure


def measure(reader: str) -> tuple[float, int]:
    output = subprocess.check_output([BUILD / "bench/ring_readers", reader], timeout=60)
    resident_kib, records = map(int, output.split())
    return resident_kib / 1024, records


def bench_readers(_: Effort) -> Iterator[Figure]:
    own_mib, own_records = measure("own")
    libbpf_mib, libbpf_records = measure("libbpf")
    yield Figure("resident for a ring of 32 MiB", own_mib, "MiB", at_most=33)
    yield Figure("  with libbpf's reader", libbpf_mib, "MiB")
    yield Figure("records in one read of 1,000, as a million more come", own_records, "",
                 at_most=1000)
    yield Figure("  with libbpf's reader", libbpf_records, "")
