# The names of the system calls, from the C library's headers for the target architecture.
GENERATED += $(BUILD)/gen/syscall_names.inc

$(BUILD)/gen/syscall_names.inc:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' | sort > $@

# Those of 32-bit programs, which the BPF programs need too.
GENERATED += $(BUILD)/gen/compat_calls.inc
$(BPF_SOURCES:%.c=$(BUILD)/obj/%.o): | $(BUILD)/gen/compat_calls.inc

$(BUILD)/gen/compat_calls.inc: scripts/compat-syscalls
	@mkdir -p $(@D)
	$< $(CC) > $@
