"""Faults planted in real software, and how often wallprof names them. See README.md."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("WALLPROF_BUILD", ROOT / "build"))
WALLPROF = os.environ.get("WALLPROF", str(BUILD / "wallprof"))

sys.path.append(str(ROOT / "tests/lib"))
