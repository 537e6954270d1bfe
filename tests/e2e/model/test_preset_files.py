"""Preset files as people really save them."""

import pytest
from harness import SECOND, wallprof
from synthetic import Synthetic

pytestmark = pytest.mark.clockless

CLEAN = "# the shop\nidle next_job\ndisk größe = the tape; rewind it\n"

SAVED = {
    "lf": CLEAN.encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "crlf and bom": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "dos end of file": CLEAN.encode() + b"\x1a",
    "capitals": CLEAN.replace("idle", "Idle").replace("disk", "DISK").encode(),
    "no-break spaces": CLEAN.replace(" ", "\u00a0").encode(),
    "decomposed": CLEAN.replace("ö", "o\u0308").encode(),
    "latin-1 in a comment": b"# caf\xe9\n" + CLEAN.encode(),
    "tabs": CLEAN.replace(" = ", "\t=\t").replace("idle ", "\tidle\t").encode(),
    "comment after a rule": CLEAN.replace("next_job", "next_job  # the pool").encode(),
    "comment without a blank after": CLEAN.replace("next_job", "next_job #ours").encode(),
    "comment without a blank before": CLEAN.replace("next_job", "next_job# ours").encode(),
    "names with #": CLEAN.replace("next_job", "#a, #b, T #1, T#*, next_job").encode(),
    "quotes": CLEAN.replace("next_job", '"next_job"').encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_preset_as_people_save_it_keeps_every_rule(form, tmp_path):
    made = Synthetic(tmp_path / "c")
    made.wait(made.thread("worker"), SECOND, "main;next_job", call="nanosleep")
    made.wait(made.thread("loader"), SECOND, "main;größe", call="nanosleep")
    path = tmp_path / "shop.preset"
    path.write_bytes(SAVED[form])
    report = made.finish().json("--preset", path)
    assert report["preset_idle_ns"][str(path)] == SECOND
    assert "the tape" in {finding["resource"] for finding in report["findings"]}


def test_a_rule_in_another_encoding_is_refused_by_its_line(tmp_path):
    path = tmp_path / "shop.preset"
    path.write_bytes(CLEAN.encode("latin-1"))
    capture = Synthetic(tmp_path / "c").finish()
    result = wallprof("report", capture.path, "--preset", path, status=1)
    assert "line 3: this is not UTF-8" in result.stderr
