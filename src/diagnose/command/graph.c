#include "diagnose/command/graph.h"

#include <sys/param.h>

#include "base/units.h"
#include "model/timeline.h"
#include "model/timeouts.h"

/* How long the other threads of a process may go on running after its exit(). */
#define TEARDOWN_NS (20 * NS_PER_MS)

enum {
	/* A capture does not name a thread's creator. So many are looked at, oldest first. */
	MAX_CREATORS = 64,
};

struct birth {
	uint64_t start_ns;
	uint32_t pid, thread;
};

typedef VEC(struct birth) birth_vec;

static int compare_births(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->thread, b->thread);
}

/* When the thread last stopped waiting. It is after the instant if it was waiting then. */
static uint64_t awake_since_ns(const struct model *model, uint32_t thread, uint64_t time_ns)
{
	struct id_list own = timeline_events(model->timeline, thread);
	size_t index = last_wait_before(model, thread, time_ns - 1);

	return index < own.count ? event_end_ns(&model->capture->events.items[own.ids[index]]) : 0;
}

/* Of the threads that were awake in the parent, the last to wake; or else any that lived. */
static uint32_t creator_of(const struct model *model, const birth_vec *births, uint32_t thread)
{
	const struct capture *capture = model->capture;
	const struct capture_process *process = capture_thread_process(capture, thread);
	uint32_t pid = is_main_thread(capture, thread) ? process->parent_pid : process->pid;
	uint64_t born_ns = capture->threads.items[thread].start_ns, best_score = 0;
	size_t first = pid ? vec_upper_bound(births, pid, pid - 1) : births->count;
	uint32_t best = 0;

	for (size_t i = first; i < MIN(births->count, first + MAX_CREATORS); i++) {
		const struct birth *other = &births->items[i];

		if (other->pid != pid || other->start_ns >= born_ns)
			break;
		if (!timeline_covers(model->timeline, other->thread, born_ns))
			continue;

		uint64_t awake_ns = awake_since_ns(model, other->thread, born_ns);
		uint64_t score = awake_ns <= born_ns ? 2 + awake_ns : 1;

		if (score > best_score) {
			best_score = score;
			best = other->thread;
		}
	}
	return best;
}

static void find_creators(struct command_graph *graph)
{
	const struct capture *capture = graph->model->capture;
	_cleanup_vec_ birth_vec births = {};

	for (uint32_t id = 1; id < capture->threads.count; id++)
		if (is_command_thread(capture, id))
			vec_push(&births, { capture->threads.items[id].start_ns,
					    capture_thread_process(capture, id)->pid, id });
	vec_sort(&births, compare_births);
	vec_for_each(birth, &births)
		graph->creators[birth->thread] = creator_of(graph->model, &births, birth->thread);
}

/*
 * A thread that wakes on a timer to look at a flag answers within one period. Its earlier periods
 * held nothing up, so the wait for it is a cause of its own, and its last period is marked.
 */
static bool is_for_next_tick(struct command_graph *graph, const struct capture_event *wait)
{
	const struct model *model = graph->model;
	const struct capture_thread *threads = model->capture->threads.items;
	struct id_list own = timeline_events(model->timeline, wait->waker);
	size_t index = last_wait_before(model, wait->waker, event_end_ns(wait));

	if (threads[wait->waker].process != threads[wait->thread].process || index == own.count)
		return false;

	const struct capture_event *tick = &model->capture->events.items[own.ids[index]];

	if (tick->wake_source != WAKE_TIMER || tick->start_ns > wait->start_ns ||
	    event_end_ns(tick) < wait->start_ns || !timed_out_before(model, own, index))
		return false;
	graph->waits[own.ids[index]].polling = true;
	return true;
}

static bool is_killed_wait(const struct capture *capture, uint32_t event)
{
	return capture->events.items[event].state == STATE_BLOCKED &&
	       capture->events.items[event].flags & EVENT_CLIPPED_END;
}

/* Whether by then its death had cut a wait short. */
static bool was_killed(const struct model *model, uint32_t thread, uint64_t time_ns)
{
	struct id_list own = timeline_events(model->timeline, thread);
	size_t index = last_wait_before(model, thread, time_ns);

	return index < own.count && is_killed_wait(model->capture, own.ids[index]);
}

/* By process: the thread whose exit ended it; 0 if all were killed as they waited. */
static uint32_t *find_exiting_threads(const struct model *model)
{
	const struct capture *capture = model->capture;
	uint32_t *exiting = xcalloc(capture->processes.count, sizeof(*exiting));
	_cleanup_free_ uint64_t *latest_ns = xcalloc(capture->processes.count, sizeof(*latest_ns));

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];
		uint64_t end_ns = thread->end_ns + (is_main_thread(capture, id) ? TEARDOWN_NS : 0);

		if (!is_command_thread(capture, id) || end_ns <= latest_ns[thread->process] ||
		    was_killed(model, id, thread->end_ns))
			continue;
		latest_ns[thread->process] = end_ns;
		exiting[thread->process] = id;
	}
	return exiting;
}

static void find_wakers(struct command_graph *graph, const uint32_t *exiting)
{
	const struct model *model = graph->model;
	const struct capture *capture = model->capture;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		enum wait_kind kind = model->events[id].kind;

		/* Whoever ends a wait for the disk only brings the news. */
		if (event->state != STATE_BLOCKED || event->flags & EVENT_TASK ||
		    event->wake_source != WAKE_THREAD || event->waker == event->thread ||
		    !is_command_thread(capture, event->waker) || kind == KIND_DISK ||
		    kind == KIND_FAULT)
			continue;
		/* The last thread to die tells the parent, whatever it was doing. */
		if (was_killed(model, event->waker, event_end_ns(event)))
			graph->waits[id].waker =
				exiting[capture->threads.items[event->waker].process];
		else if (kind == KIND_LOCK || !is_for_next_tick(graph, event))
			graph->waits[id].waker = event->waker;
	}
}

static void find_polling(struct command_graph *graph)
{
	const struct model *model = graph->model;
	const struct capture *capture = model->capture;

	for (uint32_t thread = 1; thread < capture->threads.count; thread++) {
		struct id_list own = timeline_events(model->timeline, thread);

		for (size_t i = own.count; i--;) {
			struct dependency *wait = &graph->waits[own.ids[i]];

			wait->polling |= is_killed_wait(capture, own.ids[i]);

			uint32_t before =
				wait->waker || wait->polling ? timed_out_before(model, own, i) : 0;

			if (before)
				graph->waits[before].polling = true;
		}
	}
}

static uint32_t first_thread(const struct capture *capture)
{
	uint32_t first = 0;

	for (uint32_t id = 1; id < capture->threads.count; id++)
		if (is_command_thread(capture, id) &&
		    (!first ||
		     capture->threads.items[id].start_ns < capture->threads.items[first].start_ns))
			first = id;
	return first;
}

/* The recorder holds the command back until the window has begun. */
static uint64_t release_ns(const struct model *model, uint32_t first)
{
	struct id_list own = timeline_events(model->timeline, first);
	const struct capture_event *held = &model->capture->events.items[own.count ? *own.ids : 0];

	return held->flags & EVENT_CLIPPED_START ? event_end_ns(held)
						 : model->capture->threads.items[first].start_ns;
}

bool command_graph_init(struct command_graph *graph, const struct model *model)
{
	const struct capture *capture = model->capture;
	const struct capture_thread *threads = capture->threads.items;
	uint32_t first = first_thread(capture), last = first;

	*graph = (struct command_graph){ .model = model };
	if (!first || !capture->info.complete || !capture->info.target ||
	    strncmp(capture->info.target, "command ", strlen("command ")) != 0)
		return false;
	for (uint32_t id = 1; id < capture->threads.count; id++)
		if (threads[id].process == threads[first].process &&
		    is_command_thread(capture, id) && threads[id].end_ns > threads[last].end_ns)
			last = id;
	graph->start_ns = release_ns(model, first);
	graph->end_ns = threads[last].end_ns;
	if (graph->end_ns >= capture->info.window_ns || graph->end_ns <= graph->start_ns)
		return false;

	_cleanup_free_ uint32_t *exiting = find_exiting_threads(model);

	graph->last_thread = exiting[threads[first].process] ?: first;
	graph->creators = xcalloc(capture->threads.count, sizeof(*graph->creators));
	graph->waits = xcalloc(capture->events.count, sizeof(*graph->waits));
	find_creators(graph);
	find_wakers(graph, exiting);
	find_polling(graph);
	return true;
}

void command_graph_deinit(struct command_graph *graph)
{
	free(graph->creators);
	free(graph->waits);
}
