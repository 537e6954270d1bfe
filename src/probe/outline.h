/*
 * Where a call of a function begins, and every place where it can end. Probing those leaves the
 * return address alone, which a uretprobe would replace: the growth of a task's stack, exceptions,
 * coroutines and our own unwinder all read it.
 */
#pragma once

#include "base/error.h"
#include "probe/binary.h"

struct outline {
	uint64_t entry;
	uint32_t frame_size;       /* what the function has put on the stack by `entry` */
	VEC(uint64_t) returns;     /* its own, and those of the code that it jumps to */
	VEC(uint64_t) after_calls; /* if it is open-ended: where its known callers go on */
	bool tail_calls;
	bool open_ended; /* it may jump to code that cannot be followed */
};

/*
 * Fails, with the reason, unless every site is certain to be the start of an instruction, and the
 * entry is safe to probe. With `arguments`, they are still in their registers at the entry.
 */
struct error *outline_init(struct outline *outline, const struct binary *binary,
			   const struct function *function, bool arguments);
/* Fills after_calls. It reads all of the file's code. */
void outline_find_callers(struct outline *outline, const struct binary *binary,
			  const struct function *function);
/*
 * Whether the function and all that it calls is known code that only computes, and ignores its
 * return address. Only a signal handler can then throw, jump or switch stacks across it. Its
 * first instruction is safe to probe, as a uretprobe needs.
 */
bool is_self_contained(const struct binary *binary, const struct function *function);
void outline_deinit(struct outline *outline);

/* Whether the bytes before this offset of the file can be a call. */
bool follows_call(const struct elf_file *file, uint64_t offset);
/*
 * How far past the return address at this offset the first instruction lies that is safe to probe.
 * False unless the code goes straight there, and leaves the stack pointer alone.
 */
bool distance_to_safe_site(const struct elf_file *file, uint64_t offset, int32_t *distance);
