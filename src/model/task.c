#include "model/goroutine.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "base/units.h"
#include "diagnose/idle.h"
#include "model/user_stack.h"

/* An answer that takes longer than this, past an end of the window, may be a subscription's. */
#define SUBSCRIPTION_NS NS_PER_S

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

static bool parks_in(const struct view *view, uint32_t stack, const char *patterns)
{
	for (int depth = 0; stack && !view->user[stack].own && depth < MAX_PARKING_DEPTH; depth++) {
		if (pattern_list_matches(patterns, stack_leaf(view->capture, stack)->name))
			return true;
		stack = view->capture->stacks.items[stack].parent;
	}
	return false;
}

/* Only one goroutine waits in a socket's read or accept. The others queue at its read lock. */
static bool queues_for_input(const struct view *view, uint32_t stack)
{
	return parks_in(view, stack, "internal/poll.(*fdMutex).rwlock") &&
	       parks_in(view, stack,
			"internal/poll.(*FD).readLock internal/poll.(*FD).Read* "
			"internal/poll.(*FD).RawRead internal/poll.(*FD).Accept") &&
	       !parks_in(view, stack, "os.(*File).*");
}

static const struct row *find_row(const struct view *view, const struct capture_event *wait)
{
	static const struct row queued[] = {
		{ .nature = { KIND_NETWORK, OP_READ, "a socket that several goroutines read" } },
		{ .nature = { KIND_NETWORK, OP_ACCEPT,
			      "a listener that several goroutines share" } },
	};
	const struct row *row = rows;

	while (!pattern_matches(row->reason, view->capture->calls.items[wait->call].name) ||
	       (row->frames && !parks_in(view, wait->user_stack, row->frames)))
		row++;
	if (row->nature.kind == KIND_LOCK && queues_for_input(view, wait->user_stack))
		return &queued[parks_in(view, wait->user_stack, "internal/poll.(*FD).Accept")];
	return row;
}

struct nature task_nature(struct task_classifier *classifier, uint32_t event)
{
	const struct view *view = classifier->view;
	const struct capture_event *wait = &view->capture->events.items[event];
	struct map_entry *known =
		map_insert(&classifier->rows, map_pair(wait->user_stack, wait->call));

	if (!known->pointer)
		known->pointer = (void *)find_row(view, wait);

	struct nature nature = ((const struct row *)known->pointer)->nature;
	const struct preset_rule *rule = view->user[wait->user_stack].kind;

	/* Libraries build pools and calls from channels; their locks and sockets are just that. */
	if (rule && (nature.kind == KIND_CHANNEL || nature.kind == KIND_CONDITION))
		return (struct nature){ rule->kind, rule->operation, rule->label };
	return nature;
}

void task_classifier_deinit(struct task_classifier *classifier)
{
	map_deinit(&classifier->rows);
}

/* The collector's workers, the finalizer and the like. The root of every stack is runtime.goexit.
 */
static bool is_runtimes_own(const struct view *view, uint32_t stack)
{
	const struct capture *capture = view->capture;

	if (view->user[stack].depth)
		return false;
	for (; stack; stack = capture->stacks.items[stack].parent) {
		const char *name = stack_leaf(capture, stack)->name;

		if (!pattern_list_matches("runtime.* internal/runtime/*", name) ||
		    !strcmp(name, "runtime.main"))
			return false;
	}
	return true;
}

/* A server's goroutine reads its connection between requests, as does a client's pool. */
static enum reason judge_input(const struct view *view, const struct capture_event *event)
{
	const struct user_facts *facts = &view->user[event->user_stack];
	uint8_t flags = view->capture->resources.items[event->resource].flags;

	if (flags & (RESOURCE_LISTENING | RESOURCE_ACCEPTED))
		return REASON_NO_CLIENT;
	if (!facts->depth || facts->word == CLAIM_IDLE)
		return REASON_NO_INPUT;
	return flags & RESOURCE_OUTBOUND ? REASON_HARMFUL : REASON_UNSURE;
}

/* Outside a request: receives, selects, conditions and sleeps. */
static enum reason judge_pause(const struct user_facts *facts, enum wait_kind kind)
{
	if (facts->word == CLAIM_BUSY)
		return REASON_HARMFUL;
	/* A wait in a goroutine's outermost function paces its loop. */
	if (facts->depth <= 1 || facts->word != CLAIM_NONE)
		return kind == KIND_SLEEP ? REASON_TIMER : REASON_PARKED;
	return REASON_UNSURE;
}

static enum reason judge_wait(const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct judgement *judged = &view->events[id];
	const struct preset_rule *rule = idle_rule(view, id);

	if (rule && rule->claim == CLAIM_IDLE)
		return REASON_PARKED;
	if (judged->operation == OP_ACCEPT)
		return REASON_NO_CLIENT;
	if (rule || judged->operation == OP_WRITE || judged->operation == OP_CONNECT)
		return REASON_HARMFUL;
	if (judged->kind == KIND_NETWORK || judged->kind == KIND_PIPE)
		return event->resource || judged->operation ? judge_input(view, event)
							    : REASON_HARMFUL;
	return judge_pause(&view->user[event->user_stack], judged->kind);
}

enum reason task_reason(const struct view *view, uint32_t event)
{
	const struct capture_event *row = &view->capture->events.items[event];
	enum wait_kind kind = view->events[event].kind;
	uint16_t clipped = row->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END);
	bool throughout = clipped == (EVENT_CLIPPED_START | EVENT_CLIPPED_END);

	if (row->request || kind == KIND_LOCK)
		return REASON_HARMFUL;
	if (is_runtimes_own(view, row->user_stack))
		return REASON_PARKED;
	if (kind == KIND_RUNQUEUE || kind == KIND_GC)
		return REASON_HARMFUL;

	enum reason reason = judge_wait(view, event);

	if (reason == REASON_UNSURE && throughout)
		return REASON_PARKED;
	/* A hang looks like this, but so do a stream's handler and a goroutine that has leaked. */
	if (reason == REASON_HARMFUL &&
	    (throughout || (clipped && kind == KIND_NETWORK && row->duration_ns > SUBSCRIPTION_NS &&
			    !idle_rule(view, event))))
		return REASON_UNSURE;
	return reason;
}

void task_measure(const struct view *view, struct id_list events, struct finding *finding)
{
	_cleanup_(map_deinit) struct map goroutines = {};

	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event = &view->capture->events.items[events.ids[i]];

		map_insert(&goroutines, hash_number(event->task) ^ event->thread);
	}
	finding->task_count = goroutines.count;
	finding->count = events.count;
	finding->p50_ns = finding->p99_ns = 0;
}

const char *task_advice(const struct finding *finding)
{
	if (finding->kind == KIND_RUNQUEUE)
		return "more goroutines want to run than GOMAXPROCS and the CPUs allow: do less "
		       "work, or raise them";
	if (finding->kind == KIND_CONDITION)
		return "speed up the goroutines that it waits for";
	return finding->kind == KIND_GC ? "allocate less, or raise GOGC or GOMEMLIMIT" : NULL;
}
