/* CPython, as a runtime of the recorder: its frames take the place of the interpreter's. */
#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"
#include "runtime/python/task_traits.h"
#include "runtime/python/tasks.h"
#include "runtime/python/weave.h"

#define SNAPSHOT_LASTS_NS (200 * NS_PER_MS)

enum {
	MAX_THREADS = 1 << 15
};

struct python_process {
	struct python_heap heap;
	struct code_objects codes;
	struct python_tasks tasks;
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

	python->heap = (struct python_heap){ .process = process, .offsets = objects };
	python->codes.heap = &python->heap;
	python->tasks.codes = &python->codes;
	python->module = xstrdup(module->object->module);
	snprintf(process->name, sizeof(process->name), minor ? "python3.%d%s" : "python", minor,
		 layout.header_extra ? "t" : "");
	if (error)
		notes_add(unwinder_notes(process->unwinder),
			  "the Python functions of %s are not shown: %s; %s", python->module,
			  error->message, error->hint ?: "CPython 3.8 to 3.15 are known to work");
	else
		process->layout = (struct runtime_layout){ RUNTIME_PYTHON, .python = layout };
	return python;
}

static void detach(void *state)
{
	struct python_process *python = state;

	python_tasks_deinit(&python->tasks);
	code_objects_deinit(&python->codes);
	python_heap_deinit(&python->heap);
	map_deinit(&python->states);
	free(python->module);
	free(python);
}

/* One pass over the threads, rather than one for each of them. Their ids go by page. */
static uint64_t find_state(struct python_process *python, const struct stack_record *record)
{
	const struct python_layout *layout = &python->heap.process->layout.python;

	if (record->header.time_ns - python->snapshot_ns > SNAPSHOT_LASTS_NS) {
		uint64_t state = user_word(record, user_word(record, layout->interpreters + 8) +
							   layout->interpreter_threads);

		map_deinit(&python->states);
		for (size_t i = 0; state && i < MAX_THREADS; i++) {
			map_insert(&python->states,
				   user_word(record, state + layout->thread_id) / 4096)
				->value = state;
			state = user_word(record, state + PYTHON_THREAD_NEXT);
		}
		python->snapshot_ns = record->header.time_ns;
	}
	return map_value(&python->states, record->thread_pointer / 4096)
		       ?: map_value(&python->states, record->thread_pointer / 4096 - 1);
}

static void read_from_outside(struct python_process *python, const struct stack_record *record,
			      struct python_context *out)
{
	const struct python_layout *layout = &python->heap.process->layout.python;

	python_begin(layout, record, find_state(python, record), out);
	for (int i = 0;
	     i < PYTHON_STEPS_ROOT * PYTHON_STEPS_ROOT && python_step(layout, record, out); i++)
		if (out->cursor.code)
			code_objects_meet(&python->codes, &out->cursor);
	python_end(layout, record, out);
}

static void amend_stack(void *state, const struct runtime_sample *sample, struct unwound *stack,
			struct runtime_facts *facts)
{
	struct python_process *python = state;
	struct runtime_process *process = python->heap.process;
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
	facts->task = context->coroutine;
	facts->lock_address = context->gil;
	facts->lock_holder = context->gil_holder;
	if (context->count && !python_weave(&python->codes, python->module, context, stack)) {
		process->lost_samples++;
		process->lost_ns += sample->weight_ns;
	}
}

static void take_record(void *state, const void *data, size_t size)
{
	struct python_process *python = state;

	if (python->heap.process->layout.kind == RUNTIME_PYTHON &&
	    size == sizeof(struct python_code_copy))
		code_objects_take_copy(&python->codes, data);
}

static enum look_result look_at_tasks(void *state, const struct task_sink *sink,
				      uint64_t deadline_ns, size_t *count)
{
	struct python_process *python = state;

	return python->heap.process->layout.kind == RUNTIME_PYTHON
		       ? python_tasks_look(&python->tasks, sink, deadline_ns, count)
		       : LOOK_DONE;
}

static void end_tasks(void *state, const struct task_sink *sink, uint64_t end_ns)
{
	python_tasks_end(&((struct python_process *)state)->tasks, sink, end_ns);
}

static const struct runtime python_runtime = {
	.kind = RUNTIME_PYTHON,
	.attach = attach,
	.detach = detach,
	.amend_stack = amend_stack,
	.take_record = take_record,
	.tasks = &python_task_traits,
	.look_at_tasks = look_at_tasks,
	.end_tasks = end_tasks,
};
REGISTER_RUNTIME(python_runtime);
