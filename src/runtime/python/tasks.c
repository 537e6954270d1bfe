/* A wait counts from halfway before the first look that saw it to halfway after the last. */
#include "runtime/python/tasks.h"

#include <sys/uio.h>

#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"
#include "runtime/python/streams.h"

enum {
	/* A TaskObj's own fields follow those of a future, which change with each version. */
	FIRST_TASK_FIELD = 96,
	LAST_TASK_FIELD = 184,
	FUTURE_PENDING = 0,
	MAX_TRIES = 3,
	MAX_WATCHED = 3 * MAX_AWAIT_DEPTH + 4,
};

/* The fields of a TaskObj from task_fut_waiter on. */
enum {
	TASK_WAITER,
	TASK_COROUTINE,
	TASK_NAME,
	TASK_WORDS,
};

struct open_wait {
	struct task_wait wait;
	uint64_t since_ns; /* it is reckoned from then */
	watched_words watched;
};

static void open_wait_destroy(struct open_wait *open)
{
	vec_deinit(&open->watched);
	free(open);
}
DEFINE_CLEANUP(struct open_wait *, open_wait_destroy)

static uint64_t halfway(uint64_t from_ns, uint64_t to_ns)
{
	return from_ns + (to_ns - from_ns) / 2;
}

/* One system call tells that a task has not moved, however long its chain. */
static bool is_unchanged(pid_t pid, const watched_words *watched)
{
	struct iovec there[MAX_WATCHED];
	uint64_t values[MAX_WATCHED];
	struct iovec here = { values, 8 * watched->count };

	for (size_t i = 0; i < watched->count; i++)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		there[i] = (struct iovec){ (void *)watched->items[i].address, 8 };
	if (process_vm_readv(pid, &here, 1, there, watched->count, 0) != (ssize_t)here.iov_len)
		return false;
	for (size_t i = 0; i < watched->count; i++)
		if (values[i] != watched->items[i].value)
			return false;
	return true;
}

static uint64_t read_watched(pid_t pid, uint64_t address, watched_words *watched)
{
	uint64_t value = runtime_read_word(pid, address);

	vec_push(watched, { address, value });
	return value;
}

static bool find_coroutine_offset(struct python_tasks *tasks, uint64_t task)
{
	struct python_heap *heap = tasks->codes->heap;

	for (size_t at = FIRST_TASK_FIELD; !tasks->coroutine_offset && at <= LAST_TASK_FIELD;
	     at += 8) {
		uint64_t name = object_field(heap, task, at + 8);

		/* The name follows it: a str, or from 3.12 an int. */
		if (object_kind(heap, name) == OBJECT_NAME &&
		    object_kind(heap, object_field(heap, task, at)) == OBJECT_COROUTINE)
			tasks->coroutine_offset = at;
	}
	return tasks->coroutine_offset;
}

/* Returns whether the task is ready to run, as opposed to waiting for a future. */
static bool read_task(struct python_tasks *tasks, uint64_t task, struct await_chain *chain,
		      watched_words *watched)
{
	const struct python_heap *heap = tasks->codes->heap;
	const struct python_layout *layout = &heap->process->layout.python;
	pid_t pid = heap->process->pid;
	uint64_t start = object_start(layout, task) + tasks->coroutine_offset - 8;
	uint64_t fields[TASK_WORDS];

	watched->count = 0;
	runtime_read(pid, start, fields, sizeof(fields));
	for (size_t i = 0; i < TASK_WORDS; i++)
		vec_push(watched, { start + 8 * i, fields[i] });
	await_chain_read(tasks->codes, fields[TASK_COROUTINE], chain, watched);
	return !fields[TASK_WAITER] ||
	       (uint32_t)read_watched(
		       pid, object_start(layout, fields[TASK_WAITER]) + heap->offsets.future_state,
		       watched) != FUTURE_PENDING;
}

/* By the innermost of a task's frames, if that is asyncio's own. */
static const struct awaitable {
	const char *function, *reason;
	bool is_stream;
} awaitables[] = {
	{ "sleep", "await sleep", false },
	{ "Lock.acquire", "await lock", false },
	{ "Semaphore.acquire", "await semaphore", false },
	{ "StreamReader._wait_for_data", "await read", true },
	{ "FlowControlMixin._drain_helper", "await write", true },
};

static void find_awaited(struct python_heap *heap, uint64_t frame, struct stream_socket *socket,
			 struct task_place *place)
{
	const struct frame *leaf = place->stack->frames[0];
	const struct awaitable *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(awaitables); i++)
		if (!strcmp(leaf->name, awaitables[i].function))
			found = &awaitables[i];
	if (!found || strncmp(leaf->module, "asyncio/", 8) != 0)
		return;
	if (found->is_stream) {
		uint64_t self =
			runtime_read_word(heap->process->pid, frame + heap->offsets.frame_locals);

		if (!stream_find_socket(heap, self & ~(uint64_t)PYTHON_REFERENCE_TAG, socket))
			return;
		place->type = socket->type;
		place->end = socket->end;
		place->name = *socket->peer ? socket->peer : NULL;
		place->local_name = *socket->local ? socket->local : NULL;
	}
	place->reason = found->reason;
}

static bool number_place(struct python_tasks *tasks, const struct task_sink *sink,
			 const struct await_chain *chain, struct task_wait *wait)
{
	struct unwound stack;
	struct stream_socket socket;
	struct task_place place = { &stack, .reason = wait->runnable ? "ready" : "await" };

	stack.depth = 0;
	stack.end = STACK_WHOLE;
	if (chain->count == MAX_AWAIT_DEPTH)
		unwound_push(&stack, &truncated_frame, 0);
	for (size_t i = chain->count; i--;) {
		const struct frame *frame = code_objects_frame(tasks->codes, &chain->frames[i]);

		if (!frame)
			return false;
		unwound_push(&stack, frame, 0);
	}
	if (!wait->runnable && chain->count)
		find_awaited(tasks->codes->heap, chain->innermost, &socket, &place);
	wait->place = sink->number(sink, &place);
	return true;
}

/* NULL if the task runs or has ended. One that moves on meanwhile is read again. */
static struct open_wait *find_wait(struct python_tasks *tasks, const struct task_sink *sink,
				   uint64_t task, bool *lost)
{
	_cleanup_(open_wait_destroyp) struct open_wait *open = xcalloc(1, sizeof(*open));
	struct await_chain chain;

	for (int try = 0; try < MAX_TRIES; try++) {
		open->wait.runnable = read_task(tasks, task, &chain, &open->watched);
		open->wait.task = chain.frame;
		if (chain.state == COROUTINE_OTHER)
			return NULL;
		if (is_unchanged(tasks->codes->heap->process->pid, &open->watched) &&
		    number_place(tasks, sink, &chain, &open->wait))
			return take_ptr(&open);
	}
	*lost = true;
	return NULL;
}

static void end_wait(const struct task_sink *sink, struct open_wait *open, uint64_t end_ns)
{
	task_wait_end(sink, open->wait, open->since_ns, end_ns);
	open_wait_destroy(open);
}

static void look_at(struct python_tasks *tasks, const struct task_sink *sink, uint64_t task,
		    uint64_t now_ns)
{
	struct runtime_process *process = tasks->codes->heap->process;
	struct open_wait *open = map_pointer(&tasks->waits, task);
	bool first = !tasks->last_round_ns, lost = false;
	uint64_t since_ns = first ? sink->start_ns : halfway(tasks->last_round_ns, tasks->round_ns);

	if (open && is_unchanged(process->pid, &open->watched)) {
		open->wait.last_seen_ns = now_ns;
		return;
	}
	if (open) {
		since_ns = halfway(open->wait.last_seen_ns, now_ns);
		end_wait(sink, open, since_ns);
		map_remove(&tasks->waits, task);
	}
	open = find_coroutine_offset(tasks, task) ? find_wait(tasks, sink, task, &lost) : NULL;
	if (lost) {
		process->lost_samples++;
		process->lost_ns += now_ns - since_ns;
	}
	if (!open)
		return;
	open->since_ns = since_ns;
	open->wait.first_seen_ns = first ? since_ns : now_ns;
	open->wait.last_seen_ns = now_ns;
	open->wait.clipped_start = first;
	map_insert(&tasks->waits, task)->pointer = open;
}

/* Those that have left the list have ended. */
static void end_unseen(struct python_tasks *tasks, const struct task_sink *sink)
{
	_cleanup_vec_ object_list gone = {};

	map_for_each(entry, &tasks->waits) {
		struct open_wait *open = entry->pointer;

		if (open->wait.last_seen_ns >= tasks->round_ns)
			continue;
		end_wait(sink, open, halfway(open->wait.last_seen_ns, tasks->round_ns));
		vec_push(&gone, entry->key);
	}
	vec_for_each(task, &gone)
		map_remove(&tasks->waits, *task);
}

enum look_result python_tasks_look(struct python_tasks *tasks, const struct task_sink *sink,
				   uint64_t deadline_ns, size_t *count)
{
	if (!tasks->next) {
		tasks->last_round_ns = tasks->round_ns;
		tasks->round_ns = clock_ns(CLOCK_MONOTONIC);
		tasks->round.count = 0;
		task_list_read(&tasks->list, tasks->codes->heap, &tasks->round);
	}
	while (tasks->next < tasks->round.count) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		look_at(tasks, sink, tasks->round.items[tasks->next++], now_ns);
		if (now_ns >= deadline_ns && tasks->next < tasks->round.count)
			return LOOK_PAUSED;
	}
	end_unseen(tasks, sink);
	tasks->next = 0;
	*count = tasks->round.count;
	return LOOK_DONE;
}

void python_tasks_end(struct python_tasks *tasks, const struct task_sink *sink, uint64_t end_ns)
{
	map_for_each(entry, &tasks->waits) {
		struct open_wait *open = entry->pointer;

		open->wait.last_seen_ns = end_ns;
		open->wait.clipped_end = true;
		end_wait(sink, open, end_ns);
	}
	map_deinit(&tasks->waits);
	tasks->next = tasks->round_ns = 0;
}

void python_tasks_deinit(struct python_tasks *tasks)
{
	map_for_each(entry, &tasks->waits)
		open_wait_destroy(entry->pointer);
	map_deinit(&tasks->waits);
	vec_deinit(&tasks->round);
}
