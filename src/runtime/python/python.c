/* CPython, as a runtime of the recorder: its frames take the place of the interpreter's. */
#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"
#include "runtime/python/code_objects.h"

#define SNAPSHOT_LASTS_NS (200 * NS_PER_MS)

enum {
	MAX_THREADS = 1 << 15
};

struct python_process {
	struct code_objects codes;
	char *module;      /* the name of the interpreter's file */
	struct map states; /* pthread_self() -> PyThreadState, for threads that sleep on */
	uint64_t snapshot_ns;
};

static void *attach(struct runtime_process *process, const struct module *module)
{
	int minor = python_minor_version(module);
	struct python_layout layout = {};
	struct python_objects objects = {};

	if (minor < 0)
		return NULL;

	_cleanup_error_ struct error *error =
		python_read_layout(process->pid, module, minor, &layout, &objects);

	if (!error && !layout.gil)
		return NULL;

	struct python_process *python = xcalloc(1, sizeof(*python));

	python->codes = (struct code_objects){ .process = process, .objects = objects };
	python->module = xstrdup(module->object->module);
	snprintf(process->name, sizeof(process->name), minor ? "python3.%d" : "python", minor);
	if (error)
		notes_add(unwinder_notes(process->unwinder),
			  "the Python functions of %s are not shown: %s; %s", python->module,
			  error->message, error->hint ?: "CPython 3.11 to 3.14 are known to work");
	else
		process->layout = (struct runtime_layout){ RUNTIME_PYTHON, .python = layout };
	return python;
}

static void detach(void *state)
{
	struct python_process *python = state;

	code_objects_deinit(&python->codes);
	map_deinit(&python->states);
	free(python->module);
	free(python);
}

/* One pass over the threads, rather than one for each of them. Their ids go by page. */
static uint64_t find_state(struct python_process *python, const struct stack_record *record)
{
	const struct python_layout *layout = &python->codes.process->layout.python;

	if (record->header.time_ns - python->snapshot_ns > SNAPSHOT_LASTS_NS) {
		uint64_t state = user_word(record, user_word(record, layout->interpreters + 8) +
							   layout->interpreter_threads);

		map_deinit(&python->states);
		for (size_t i = 0; state && i < MAX_THREADS; i++) {
			map_insert(&python->states,
				   user_word(record, state + layout->thread_id) / 4096)
				->value = state;
			state = user_word(record, state + layout->thread_next);
		}
		python->snapshot_ns = record->header.time_ns;
	}
	return map_value(&python->states, record->thread_pointer / 4096)
		       ?: map_value(&python->states, record->thread_pointer / 4096 - 1);
}

static void read_from_outside(struct python_process *python, const struct stack_record *record,
			      struct python_context *out)
{
	const struct python_layout *layout = &python->codes.process->layout.python;

	python_begin(layout, record, find_state(python, record), out);
	for (int i = 0;
	     i < PYTHON_STEPS_ROOT * PYTHON_STEPS_ROOT && python_step(layout, record, out); i++)
		continue;
}

struct weave {
	struct python_process *python;
	struct unwound native;
	size_t next; /* of those */
	struct unwound *out;
	bool in_python; /* a Python frame has been put out */
	bool lost;
};

/* A program that has the interpreter linked into it keeps its own functions. */
static bool is_plumbing(const struct python_process *python, const struct frame *frame)
{
	return !strcmp(frame->module, python->module) &&
	       (strstr(python->module, "python") || strstr(frame->name, "+0x") ||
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
		if (!weave->in_python || !is_plumbing(weave->python, frame))
			unwound_push(weave->out, frame, native->stack_pointers[weave->next]);
	}
}

static void take_python(struct weave *weave, const struct python_frame *frame)
{
	const struct frame *named = code_objects_frame(&weave->python->codes, frame);

	weave->lost |= !named;
	weave->in_python = true;
	/* From 3.13, Python puts a dummy of this name under a class's __init__. */
	if (!named || strcmp(named->module, "__init__") != 0)
		unwound_push(weave->out, named ?: &unknown_frame, 0);
}

/* The C frame that an unfinished run of Python frames belongs to is the next of the interpreter's.
 */
static uint64_t next_evaluation(const struct weave *weave)
{
	for (size_t i = weave->next; i < weave->native.depth; i++)
		if (!strncmp(weave->native.frames[i]->name, "_PyEval_EvalFrameDefault", 24))
			return weave->native.stack_pointers[i];
	return 0;
}

/* Returns whether every frame had its name. */
static bool weave_frames(struct python_process *python, const struct python_context *context,
			 struct unwound *stack)
{
	struct weave weave = { .python = python, .out = stack, .lost = context->unreadable };

	unwound_copy(&weave.native, stack);
	stack->depth = 0;
	for (size_t first = 0, end = 0; first < context->count; first = ++end) {
		while (end < context->count && context->frames[end].offset != PYTHON_ENTRY)
			end++;
		take_native(&weave, end < context->count ? context->frames[end].code
							 : next_evaluation(&weave));
		while (first < end)
			take_python(&weave, &context->frames[first++]);
	}
	if (context->too_deep || context->unreadable) {
		unwound_push(stack, &truncated_frame, 0);
		stack->end = context->too_deep ? STACK_TOO_DEEP : stack->end;
	} else {
		take_native(&weave, UINT64_MAX);
	}
	return !weave.lost;
}

static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts)
{
	struct python_process *python = state;
	struct runtime_process *process = python->codes.process;
	const struct python_context *context = sample->context;
	struct python_context outside;

	if (process->layout.kind != RUNTIME_PYTHON)
		return;
	*facts = (struct runtime_facts){ .lock_name = "GIL",
					 .lock_address = process->layout.python.gil,
					 .lock_size = PYTHON_GIL_BYTES };
	if (!context && sample->asleep) {
		read_from_outside(python, sample->record, &outside);
		context = &outside;
	}
	if (!context)
		return;
	facts->lock_holder = context->gil_holder;
	if (context->count && !weave_frames(python, context, stack)) {
		process->lost_samples++;
		process->lost_ns += sample->weight_ns;
	}
}

static const struct runtime python_runtime = {
	.kind = RUNTIME_PYTHON,
	.attach = attach,
	.detach = detach,
	.amend_stack = amend_stack,
};
REGISTER_RUNTIME(python_runtime);
