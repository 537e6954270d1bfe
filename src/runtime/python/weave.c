#include "runtime/python/weave.h"

struct weave {
	struct code_objects *codes;
	const char *module;
	struct unwound native;
	size_t next; /* of those */
	struct unwound *out;
	bool in_python; /* a Python frame has been put out */
	bool lost;
};

/* A program that has the interpreter linked into it keeps its own functions. */
static bool is_plumbing(const char *module, const struct frame *frame)
{
	return !strcmp(frame->module, module) &&
	       (strstr(module, "python") || strstr(frame->name, "+0x") ||
		!strncmp(frame->name + (frame->name[0] == '_'), "Py", 2));
}

/* Puts out the native frames that lie wholly below `address`. */
static void take_native(struct weave *weave, uint64_t address)
{
	const struct unwound *native = &weave->native;

	for (; weave->next < native->depth; weave->next++) {
		const struct frame *frame = native->frames[weave->next];
		uint64_t top = weave->next + 1 < native->depth
				       ? native->stack_pointers[weave->next + 1]
				       : 0;

		if (address != UINT64_MAX && (top > address || frame->kind == FRAME_MARKER))
			return;
		if (!weave->in_python || !is_plumbing(weave->module, frame))
			unwound_push(weave->out, frame, native->stack_pointers[weave->next]);
	}
}

static void take_python(struct weave *weave, const struct python_frame *frame)
{
	const struct frame *named = code_objects_frame(weave->codes, frame);

	weave->lost |= !named;
	weave->in_python = true;
	/* From 3.13, Python puts a dummy of this name under a class's __init__. */
	if (!named || strcmp(named->module, "__init__") != 0)
		unwound_push(weave->out, named ?: &unknown_frame, 0);
}

/* Puts out the native frames before the interpreter's next, and passes over that one. */
static void take_until_evaluation(struct weave *weave)
{
	for (size_t i = weave->next; i < weave->native.depth; i++) {
		if (!strncmp(weave->native.frames[i]->name, "_PyEval_EvalFrameDefault", 24)) {
			take_native(weave, weave->native.stack_pointers[i]);
			weave->next = i + 1;
			return;
		}
	}
}

bool python_weave(struct code_objects *codes, const char *module,
		  const struct python_context *context, struct unwound *stack)
{
	struct weave weave = { codes, module, .out = stack, .lost = context->unreadable };
	bool one_each = codes->heap->process->layout.python.entry_style == PYTHON_ENTERS_EACH_FRAME;

	unwound_copy(&weave.native, stack);
	stack->depth = 0;
	for (size_t first = 0, end = 0; first < context->count; first = ++end) {
		while (end < context->count && context->frames[end].offset != PYTHON_ENTRY)
			end++;
		/* From 3.15 each state ends in an entry that is on no stack, and has no frames. */
		if (first < end && end < context->count)
			take_native(&weave, context->frames[end].code);
		for (size_t i = first; i < end; i++) {
			if (one_each || (i == first && end == context->count))
				take_until_evaluation(&weave);
			take_python(&weave, &context->frames[i]);
		}
	}
	if (context->too_deep || context->unreadable) {
		unwound_push(stack, &truncated_frame, 0);
		stack->end = context->too_deep ? STACK_TOO_DEEP : stack->end;
	} else {
		take_native(&weave, UINT64_MAX);
	}
	return !weave.lost;
}
