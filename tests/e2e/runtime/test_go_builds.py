"""Go that is called from C, and the module data of Go 1.27."""

import struct

import pytest
from harness import time_under
from toolchains import DEBIAN_GO, NEWEST_GO, WORKLOADS, go_build

pytestmark = pytest.mark.patient

THROUGH_C = (
    *("runtime.cgocall", "runtime.asmcgocall", "visit_all", "visit_one"),
    *("crosscall2", "runtime.cgocallback", "main.onVisit"),
)
WORDS = struct.Struct("<44Q")
SECTION = struct.Struct("<IIQQQQIIQQ")


@pytest.mark.parametrize("version", [DEBIAN_GO, NEWEST_GO])
def test_a_callback_has_go_and_c_and_go_in_one_stack(spawn, record, version):
    process = spawn(go_build(WORKLOADS / "go/called_back", version, "cgo")).ready()
    capture = record("-p", process.pid, "-d", 0.5).wait()
    on_threads, parked = capture.folded("--since", 0.2), capture.folded("--kind", "goroutine")

    for stacks, start, calls in (
        (parked, "main.startParked", (*THROUGH_C, "time.Sleep")),
        (on_threads, "main.startShortCalls", (*THROUGH_C, "main.sleepInKernel")),
        (on_threads, "main.startOneCall", (*THROUGH_C, "main.sleepInKernel")),
        (on_threads, "main.startNested", (*THROUGH_C, *THROUGH_C, "main.sleepInKernel")),
    ):
        whole = time_under(stacks, "runtime.goexit", start, *calls)
        assert whole > 0.9 * time_under(stacks, start), (start, stacks)


def sections(image):
    """By name: where the header is, and its fields."""
    (start,) = struct.unpack_from("<Q", image, 40)
    count, names = struct.unpack_from("<HH", image, 60)
    places = [start + SECTION.size * index for index in range(count)]
    headers = [list(SECTION.unpack_from(image, place)) for place in places]
    text = bytes(image[headers[names][4]:][:headers[names][5]])
    return {text[h[0]:].split(b"\0")[0]: (place, h) for place, h in zip(places, headers)}


def with_module_of_1_27(image):
    """The program still runs by its own module data. Its section now shows a copy in that form."""
    place, module = sections(image)[b".go.module"]
    data = sections(image)[b".noptrdata"][1]
    *before, types, end, rodata, gofunc, _, _, _ = WORDS.unpack_from(image, module[4])
    third = (end - types) // 3
    offset = image.index(struct.pack("<Q", 0x5350415245574F52), data[4])
    WORDS.pack_into(image, offset, *before, types, third, end, 2 * third, 64, rodata, gofunc)
    module[3:6] = data[3] + offset - data[4], offset, WORDS.size
    SECTION.pack_into(image, place, *module)
    return image


def test_inlined_frames_survive_the_module_data_of_go_1_27(spawn, record, tmp_path):
    image = bytearray(go_build(WORKLOADS / "go/spare_words.go", "1.26", "stripped").read_bytes())
    program = tmp_path / "app"
    program.write_bytes(with_module_of_1_27(image))
    program.chmod(0o755)
    capture = record("-p", spawn(program).ready().pid, "-d", 0.3).wait()
    stacks = capture.folded("--kind", "goroutine")

    assert time_under(stacks, "main.rest", "main.inlinedNap", "time.Sleep") > 0
