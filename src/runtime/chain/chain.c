#include "runtime/chain/chain.h"

#include "base/pattern.h"
#include "bpf/runtime/chain_walk.h"
#include "runtime/outside.h"

void chain_process_init(struct chain_process *chain, struct runtime_process *process,
			const struct module *module, const struct chain_language *language,
			const void *version)
{
	chain->functions = (struct chain_functions){ process, language, .version = version };
	snprintf(chain->module, sizeof(chain->module), "%s", module->object->module);
}

void chain_detach(void *state)
{
	chain_functions_deinit(&((struct chain_process *)state)->functions);
	free(state);
}

void chain_take_record(void *state, const void *data, size_t size)
{
	struct chain_functions *functions = &((struct chain_process *)state)->functions;

	if (functions->process->layout.kind != RUNTIME_NONE && size == sizeof(struct chain_copy))
		chain_functions_take_copy(functions, data);
}

static void walk_from_outside(const struct chain_layout *chain, const struct stack_record *record,
			      struct chain_context *out)
{
	uint32_t tid = record->header.thread.tid;

	chain_begin(chain, record, out);
	for (uint32_t row = 0; row < CHAIN_LOADS; row++)
		chain_run_load(&chain->thread_loads[row], tid, out->words, row);
	chain_take_thread(chain, out);
	for (int i = 0; i < CHAIN_STEPS_ROOT * CHAIN_STEPS_ROOT && chain_has_frame(out); i++) {
		if (!chain_run_load(&chain->frame_loads[0], tid, out->words, 0)) {
			out->unreadable = true;
			return;
		}
		for (uint32_t row = 1; row < CHAIN_LOADS; row++)
			chain_run_load(&chain->frame_loads[row], tid, out->words, row);
		if (!chain_take_frame(chain, out)) {
			out->too_deep = true;
			return;
		}
	}
	out->too_deep = chain_has_frame(out);
}

const struct chain_context *chain_context_of(const struct chain_process *chain,
					     const struct runtime_sample *sample,
					     struct chain_context *outside)
{
	const struct runtime_layout *layout = &chain->functions.process->layout;

	if (layout->kind == RUNTIME_NONE)
		return NULL;
	if (sample->context || !sample->asleep)
		return sample->context;
	walk_from_outside(&layout->chain, sample->record, outside);
	return outside;
}

static bool is_loop(const struct chain_process *chain, const struct frame *frame)
{
	return !strcmp(frame->name, chain->functions.language->loop);
}

/* The native frames that the innermost interpreted one called. Returns where they end. */
static size_t take_callees(const struct chain_process *chain, const struct unwound *native,
			   struct unwound *out)
{
	size_t i = 0;

	for (; i < native->depth && !is_loop(chain, native->frames[i]); i++) {
		const struct frame *frame = native->frames[i];

		if (frame->kind == FRAME_MARKER)
			break;
		if (strcmp(frame->module, chain->module) != 0 ||
		    !(strstr(frame->name, "+0x") ||
		      pattern_list_matches(chain->functions.language->plumbing, frame->name)))
			unwound_push(out, frame, native->stack_pointers[i]);
	}
	return i;
}

/*
 * The native frames that called the outermost loop, but for the interpreter's own. If they were not
 * all reached, the interpreted frames are a whole stack without them.
 */
static void take_callers(const struct chain_process *chain, const struct unwound *native,
			 size_t first, struct unwound *out)
{
	if (native->end != STACK_WHOLE) {
		out->end = out->end == STACK_TOO_DEEP ? STACK_TOO_DEEP : STACK_WHOLE;
		return;
	}
	for (size_t i = first; i < native->depth; i++)
		if (is_loop(chain, native->frames[i]))
			first = i + 1;
	for (size_t i = first; i < native->depth; i++)
		if (strcmp(native->frames[i]->module, chain->module) != 0)
			unwound_push(out, native->frames[i], native->stack_pointers[i]);
}

const struct frame *chain_weave(struct chain_process *chain, const struct chain_context *context,
				const struct frame *leaf, uint64_t weight_ns, struct unwound *stack)
{
	const struct frame *innermost = NULL, *named;
	bool lost = context->unreadable;
	struct unwound native;

	if (!context->count)
		return NULL;
	unwound_copy(&native, stack);
	stack->depth = 0;

	size_t callers = take_callees(chain, &native, stack);

	for (size_t i = 0; i < context->count; i++) {
		if (!chain_functions_frame(&chain->functions, &context->frames[i], &named)) {
			named = &unknown_frame;
			lost = true;
		}
		if (!i && leaf && leaf != named)
			unwound_push(stack, leaf, 0);
		if (named)
			unwound_push(stack, named, 0);
		innermost = innermost ?: named;
	}
	if (context->too_deep || context->unreadable) {
		unwound_push(stack, &truncated_frame, 0);
		stack->end = context->too_deep ? STACK_TOO_DEEP : stack->end;
	} else {
		take_callers(chain, &native, callers, stack);
	}
	chain->functions.process->lost_samples += lost;
	chain->functions.process->lost_ns += lost ? weight_ns : 0;
	return innermost;
}
