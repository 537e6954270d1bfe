/* The parts of a `struct runtime` for an interpreter that bpf/layouts/chain.h describes. */
#pragma once

#include "runtime/chain/functions.h"

/* A runtime's state starts with this. */
struct chain_process {
	struct chain_functions functions;
	char module[64]; /* the name of the interpreter's file */
};

void chain_process_init(struct chain_process *chain, struct runtime_process *process,
			const struct module *module, const struct chain_language *language,
			const void *version);
void chain_detach(void *state);
void chain_take_record(void *state, const void *data, size_t size);

/* What the BPF side read; or, for a thread that sleeps on, `outside` filled in; or NULL. */
const struct chain_context *chain_context_of(const struct chain_process *chain,
					     const struct runtime_sample *sample,
					     struct chain_context *outside);
/*
 * Puts the interpreted frames in the place of the interpreter's, and returns the innermost, or
 * NULL. `leaf` is one more, which that has called; or NULL.
 */
const struct frame *chain_weave(struct chain_process *chain, const struct chain_context *context,
				const struct frame *leaf, uint64_t weight_ns,
				struct unwound *stack);
