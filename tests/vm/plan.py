"""Which tests run on which kernel."""

from typing import NamedTuple

from machines import ARM64, X86_64, Machine


class Pass(NamedTuple):
    """One boot of a guest."""

    tests: list[str]  # arguments of pytest
    flags: str = ""  # added to each `wallprof record`


class Guest(NamedTuple):
    package: str  # a meta-package of Debian's
    passes: list[Pass]  # the longest first
    machine: Machine = X86_64
    cpus: int = 2


def from_file(file, *names):
    return [f"tests/e2e/{file}::test_{name}" for name in names]


# Loading the programs takes seconds under emulation, so CI gets the tests that depend on the
# kernel, and leaves out those that only take long.
LEDGER = from_file(
    "record/test_ledger.py",
    "waits_open_at_either_end_are_clipped_to_the_window",
    "ledger_agrees_with_schedstat",
)
MORE_LEDGER = from_file(
    "record/test_ledger.py",
    "two_spinners_on_one_cpu_take_turns_and_never_block",
    "threads_with_one_tid_are_kept_apart",
    "full_ring_loses_stacks_but_no_time_and_says_so",
)
FIRST_STACKS = from_file("unwind/test_stacks.py", "every_caller_is_found_without_frame_pointers")
KERNEL_STACKS = FIRST_STACKS + from_file(
    "unwind/test_stacks.py",
    "each_library_and_program_at_one_address_has_its_own_names",
    "kernel_frames_are_named_and_our_hooks_are_hidden",
)
KPROBE = from_file("vm/guest_only.py", "kernel_without_the_newest_hook_gets_the_kprobe")
# Before Linux 6.3 they take other hooks.
SOCKETS = from_file(
    "record/test_sockets.py",
    "requests_are_counted_on_every_kind_of_socket",
    "only_routes_reach_a_capture_and_only_by_choice[flags1]",
) + from_file(
    "record/test_socket_calls.py",
    "a_connect_that_fails_is_a_call",
    "only_an_answer_makes_a_call_of_what_was_sent_before_the_recording",
)
STACKS = "tests/e2e/unwind/test_stacks.py"
SHAPES = "tests/e2e/unwind/test_stack_shapes.py"
THROTTLING = "tests/e2e/record/test_throttling.py"
# A guest has no disk to fault from.
RESOURCES = ["tests/e2e/record/test_resources.py", "-k", "not major_fault and not is_followed"]
MACHINE = "tests/e2e/vm/guest_only.py"

# Every command that loads BPF. The sched_exit hook is too new for any guest, and runs natively.
COMMANDS = [
    "tests/e2e/vm/guest_commands.py",
    *from_file("record/test_confinement.py", "threadsnoop_lists_threads_without_perf_events"),
    *from_file("bcc/test_bcc_events.py", "threadsnoop_names_each_threads_start_function"),
    *from_file(
        "vm/guest_bcc.py", "runqlen_counts_all_cgroups_together", "triage_judges_a_whole_machine"
    ),
]
# These peers run on no newer kernel.
PEERS = from_file(
    "vm/guest_bcc.py",
    "runqlen_agrees_with_libbpf_tools",
    "filetop_agrees_with_libbpf_tools_on_writes",
)
EVERYWHERE = [*LEDGER, *KERNEL_STACKS, THROTTLING]

# The hooks on sockets take as long to load as all the rest, so only their own tests get them.
NO_SOCKETS = "--no-sockets"
SYS_EXIT = f"{NO_SOCKETS} --resume-hook sys_exit"

GUESTS = {
    "6.1": Guest(
        "linux-image-cloud-amd64",
        [
            Pass([*EVERYWHERE, *COMMANDS, *MORE_LEDGER, MACHINE, *PEERS, *RESOURCES], NO_SOCKETS),
            Pass(SOCKETS),
            Pass([LEDGER[0], *FIRST_STACKS], SYS_EXIT),
        ],
    ),
    "6.12": Guest(
        "linux-image-6.12-cloud-amd64",
        [
            Pass([*EVERYWHERE, *KPROBE, *RESOURCES], NO_SOCKETS),
            Pass([SOCKETS[0]]),
            Pass(FIRST_STACKS, SYS_EXIT),
        ],
    ),
    "6.12-commands": Guest("linux-image-6.12-cloud-amd64", [Pass(COMMANDS, NO_SOCKETS)]),
    "64cpus": Guest(
        "linux-image-6.12-cloud-amd64", [Pass(["tests/e2e/record/test_many_cpus.py"])], cpus=64
    ),
    "arm64": Guest(
        "linux-image-cloud-arm64",
        [
            Pass([*LEDGER, *MORE_LEDGER, STACKS, SHAPES, THROTTLING, MACHINE]),
            Pass([*LEDGER, *FIRST_STACKS], SYS_EXIT),
        ],
        ARM64,
    ),
}
# arm64 needs a build of its own, which `make test-vm-arm64` makes. 64 CPUs are slow to emulate.
# CI runs the commands on the oldest kernel and on the machine's own, and has no time for a third.
BY_DEFAULT = ["6.1", "6.12"]
