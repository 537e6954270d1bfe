"""scripts/check_layout.py, on small trees that break one rule each."""

import subprocess
import sys

import pytest
from harness import ROOT

pytestmark = pytest.mark.clockless

SOUND = {
    "docs/architecture.md": "| `base/` |\n| `runtime/` |\n| `cli/` |\n",
    "src/base/a.h": "",
    "src/base/b.h": '#include "base/a.h"',
    "src/base/file/c.h": '#include "base/a.h"',
    "src/runtime/python/frames.c": "int python_version;",
    "src/cli/main.h": '#include "base/b.h"\n/* Java */ f(\'"\', "a \\"goroutine\\"", cargo_size);',
}


def check(root, changes):
    script = "scripts/check_layout.py"
    for name, text in {script: (ROOT / script).read_text(), **SOUND, **changes}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "tests").mkdir()
    return subprocess.run([sys.executable, root / script], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"src/runtime/x.c": '#include "cli/main.h"'}, "cli/main.h, which comes later"),
        ({"src/base/a.c": '#include "base/b.h"'}, "these files include each other"),
        ({"src/base/x.c": '#include "base/file/c.h"'}, "these folders include each other"),
        ({"src/extra/x.c": ""}, "extra/ must be both in src/ and in the list"),
        ({f"src/cli/{number}.c": "" for number in range(40)}, "src/cli has 41 entries"),
        ({"src/cli/x.c": "bool is_goroutine;"}, "names a language (goroutine)"),
        ({"src/cli/jvm.c": ""}, "names a language (jvm)"),
    ],
)
def test_each_fault_is_named_and_fails(tmp_path, changes, says):
    result = check(tmp_path, changes)
    assert result.returncode == 1
    assert says in result.stderr and len(result.stderr.splitlines()) == 1
