#include "model/task.h"

#include "base/pattern.h"
#include "model/user_stack.h"

enum {
	MAX_PARKING_DEPTH = 12
};

/*
 * The first row that fits the runtime's reason, and one of the innermost frames. Older versions of
 * Go give one reason for all that is built on its semaphores.
 */
static const struct row {
	const char *reason, *frames;
	struct nature nature;
} rows[] = {
	{ "runnable", NULL, { KIND_RUNQUEUE, OP_NONE, "goroutines that are ready to run" } },
	{ "preempted", NULL, { KIND_RUNQUEUE, OP_NONE, "goroutines that are ready to run" } },
	{ "IO wait", "net.(*netFD).connect", { .kind = KIND_NETWORK, OP_CONNECT } },
	{ "IO wait", "net.(*netFD).accept", { .kind = KIND_NETWORK, OP_ACCEPT } },
	{ "IO wait", "os.(*File).write", { .kind = KIND_PIPE, OP_WRITE } },
	{ "IO wait", "os.(*File).read", { .kind = KIND_PIPE, OP_READ } },
	{ "IO wait", "internal/poll.(*pollDesc).waitWrite", { .kind = KIND_NETWORK, OP_WRITE } },
	{ "IO wait", NULL, { .kind = KIND_NETWORK, OP_READ } },
	{ "sleep", NULL, { .kind = KIND_SLEEP } },
	{ "chan send*", NULL, { .kind = KIND_CHANNEL, OP_WRITE } },
	{ "chan receive*", NULL, { .kind = KIND_CHANNEL, OP_READ } },
	{ "select*", NULL, { .kind = KIND_CHANNEL } },
	{ "coroutine", NULL, { .kind = KIND_CHANNEL, OP_READ } },
	{ "sync.Cond.Wait", NULL, { .kind = KIND_CONDITION } },
	{ "s*", "sync.(*WaitGroup).Wait", { .kind = KIND_CONDITION } },
	{ "s*", "sync.(*RWMutex).*", { .kind = KIND_LOCK, OP_RWLOCK } },
	{ "s*", "internal/poll.(*fdMutex).*", { KIND_LOCK, OP_NONE, "lock of a file or socket" } },
	{ "semacquire",
	  "runtime.gc* runtime.GC runtime.stopTheWorld*",
	  { KIND_GC, OP_NONE, "start or end of a collection" } },
	{ "semacquire", NULL, { .kind = KIND_LOCK } },
	{ "sync.*", NULL, { .kind = KIND_LOCK } },
	{ "GC assist*", NULL, { KIND_GC, OP_NONE, "assisting the collector" } },
	{ "*GC*", NULL, { .kind = KIND_GC } },
	{ "garbage collection*", NULL, { .kind = KIND_GC } },
	{ "stopping the world", NULL, { .kind = KIND_GC } },
	{ "flushing proc caches", NULL, { .kind = KIND_GC } },
	{ "*", NULL, { .kind = KIND_OTHER } },
};

static bool parks_in(const struct model *model, uint32_t stack, const char *patterns)
{
	for (int depth = 0; stack && !model->user[stack].own && depth < MAX_PARKING_DEPTH;
	     depth++) {
		if (pattern_list_matches(patterns, stack_leaf(model->capture, stack)->name))
			return true;
		stack = model->capture->stacks.items[stack].parent;
	}
	return false;
}

/* Only one goroutine waits in a socket's read or accept. The others queue at its read lock. */
static bool queues_for_input(const struct model *model, uint32_t stack)
{
	return parks_in(model, stack, "internal/poll.(*fdMutex).rwlock") &&
	       parks_in(model, stack,
			"internal/poll.(*FD).readLock internal/poll.(*FD).Read* "
			"internal/poll.(*FD).RawRead internal/poll.(*FD).Accept") &&
	       !parks_in(model, stack, "os.(*File).*");
}

static const struct row *find_row(const struct model *model, const struct capture_event *wait)
{
	static const struct row queued[] = {
		{ .nature = { KIND_NETWORK, OP_READ, "a socket that several goroutines read" } },
		{ .nature = { KIND_NETWORK, OP_ACCEPT,
			      "a listener that several goroutines share" } },
	};
	const struct row *row = rows;

	while (!pattern_matches(row->reason, model->capture->calls.items[wait->call].name) ||
	       (row->frames && !parks_in(model, wait->user_stack, row->frames)))
		row++;
	if (row->nature.kind == KIND_LOCK && queues_for_input(model, wait->user_stack))
		return &queued[parks_in(model, wait->user_stack, "internal/poll.(*FD).Accept")];
	return row;
}

struct nature task_nature(struct task_classifier *classifier, uint32_t event)
{
	const struct model *model = classifier->model;
	const struct capture_event *wait = &model->capture->events.items[event];
	struct map_entry *known =
		map_insert(&classifier->rows, map_pair(wait->user_stack, wait->call));

	if (!known->pointer)
		known->pointer = (void *)find_row(model, wait);

	struct nature nature = ((const struct row *)known->pointer)->nature;
	const struct preset_rule *rule = model->user[wait->user_stack].kind;

	/* Libraries build pools and calls from channels; their locks and sockets are just that. */
	if (rule && (nature.kind == KIND_CHANNEL || nature.kind == KIND_CONDITION))
		return (struct nature){ rule->kind, rule->operation, rule->label };
	return nature;
}

void task_classifier_deinit(struct task_classifier *classifier)
{
	map_deinit(&classifier->rows);
}
