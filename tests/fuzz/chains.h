/* What the targets for interpreters with a chain of frames share. */
#pragma once

#include <sys/syscall.h>

#include "bpf/runtime/chain_walk.h"
#include "runtime/chain/chain.h"
#include "runtime/outside.h"
#include "runtimes.h"

/* Sends the outermost function's copy, as the BPF side would. */
static inline void send_copy(struct chain_process *chain, const struct runtime_sample *sample)
{
	struct chain_context outside;
	const struct chain_context *context = chain_context_of(chain, sample, &outside);

	if (!context || !context->count)
		return;

	struct chain_copy copy = { .frame = context->frames[context->count - 1] };

	memcpy(copy.words, context->words, sizeof(context->words));
	for (uint32_t piece = 0; piece < CHAIN_PIECES; piece++)
		chain_copy_piece(&chain->functions.process->layout.chain, FAKE_PID, &copy, piece);
	chain_take_record(chain, &copy, sizeof(copy));
}

/* Whether the thread has a frame of that name. The thread pointer is the input's start. */
static inline bool names_stack(const struct runtime *runtime, void *state, const char *name)
{
	struct stack_record record = { .header.thread.tid = FAKE_PID, .thread_pointer = FAKE_BASE };
	const struct runtime_sample sample = { &record, .asleep = true };
	struct runtime_facts facts = {};
	struct unwound stack = {};

	record.regs[ARCH_REG_SYSCALL] = SYS_futex;
	send_copy(state, &sample);
	runtime->amend_stack(state, &sample, &stack, &facts);
	read_names(&stack);
	for (size_t i = 0; i < stack.depth; i++)
		if (!strcmp(stack.frames[i]->name, name))
			return true;
	return false;
}
