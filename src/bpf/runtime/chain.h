/* Adds the current thread's chain of interpreted frames to a record. */
#pragma once

#include "bpf/runtime/chain_walk.h"
#include "bpf/runtime/inside.h"
#include "bpf/runtime/sent.h"

struct chain_copy_record {
	struct record_header header;
	struct chain_copy copy;
};

/* These functions are global so that the verifier goes through each once, and not at each call. */

/* Of the function that was just taken. Returns whether the ring had room. */
__noinline int send_chain_copy(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record || !has_room_for_copy())
		return false;

	const struct chain_context *context = (void *)record_tail(record);
	struct chain_copy_record *sent = bpf_ringbuf_reserve(&stack_ring, sizeof(*sent), 0);

	if (!sent)
		return false;
	sent->header = record->header;
	sent->header.type = RECORD_RUNTIME;
	sent->header.size = sizeof(*sent);
	sent->copy.frame = context->taken;
	bpf_probe_read_kernel(sent->copy.words, sizeof(context->words), context->words);
	for (__u32 piece = 0; piece < CHAIN_PIECES; piece++)
		chain_copy_piece(&layout_in(index)->chain, 0, &sent->copy, piece);
	bpf_ringbuf_submit(sent, BPF_RB_NO_WAKEUP);
	return true;
}

__noinline int run_chain_load(__u32 slot, __u32 index, __u64 row, int of_frame)
{
	struct stack_record *record = record_in(slot);

	if (!record || row >= CHAIN_LOADS)
		return false;

	const struct chain_layout *chain = &layout_in(index)->chain;
	struct chain_context *context = (void *)record_tail(record);

	if (!chain_run_load(of_frame ? &chain->frame_loads[row] : &chain->thread_loads[row], 0,
			    context->words, row))
		return false;
	if (of_frame && !row)
		chain_take_register(chain, record, context->words);
	return true;
}

__noinline int take_chain_step(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return false;

	struct chain_context *context = (void *)record_tail(record);

	if (!chain_has_frame(context))
		return false;
	if (!run_chain_load(slot, index, 0, true)) {
		context->unreadable = true;
		return false;
	}
	for (__u32 row = 1; row < CHAIN_LOADS; row++)
		run_chain_load(slot, index, row, true);
	if (!chain_take_frame(&layout_in(index)->chain, context)) {
		context->too_deep = true;
		return false;
	}

	__u64 key = runtime_key(context->taken.function ^ (__u64)context->taken.fingerprint << 32,
				record->header.thread.process_key);

	if (context->taken.function && !was_sent(key) && send_chain_copy(slot, index))
		note_sent(key);
	return true;
}

__noinline int take_chain_steps(__u32 slot, __u32 index)
{
	for (int i = 0; i < CHAIN_STEPS_ROOT; i++)
		if (!take_chain_step(slot, index))
			return false;
	return true;
}

/* If the array of frames lies on the thread's stack, narrows the copy, and returns whether it did.
 */
__noinline int add_chain_context(__u32 slot, __u32 index)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return false;

	struct chain_context *context = (void *)record_tail(record);

	chain_begin(&layout_in(index)->chain, record, context);
	for (__u32 row = 0; row < CHAIN_LOADS; row++)
		run_chain_load(slot, index, row, false);
	chain_take_thread(&layout_in(index)->chain, context);

	__u64 below =
		CHAIN_AT(context->words, layout_in(index)->chain.stack) - record->stack_address;

	for (int i = 0; i < CHAIN_STEPS_ROOT && take_chain_steps(slot, index); i++)
		continue;
	context->too_deep |= chain_has_frame(context) && !context->unreadable;
	record->runtime_size = chain_context_size(context);
	if (!context->count || below >= record->stack_extent)
		return false;
	record->stack_size = below < settings.stack_size ? below : settings.stack_size;
	return true;
}
