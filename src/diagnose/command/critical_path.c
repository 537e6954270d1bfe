/*
 * The walk goes back from the exit. It stays on a thread until it meets a wait that another thread
 * of the command ended, or the thread's birth, and there moves to that other thread. A sampled wait
 * is a real one, so it leads the way as well as a long one does.
 */
#include "diagnose/command/critical_path.h"

#include <sys/param.h>

#include "diagnose/command/tasks.h"
#include "model/timeline.h"

enum {
	/* Others that are busy for this part of the end of a timer's wait were cut off by it. */
	BUSY_DIVISOR = 4,
	/* So much of the path in a runtime's scheduler, and in no task, is no answer. */
	SCHEDULER_DIVISOR = 4,
};

/* One program's time on the path between its long waits. Only samples say what that was. */
struct gaps {
	uint64_t ns, wait_ns, cpu_ns; /* the last two: the weights of those samples */
	uint64_t longest_ns;
	uint32_t thread; /* of the longest */
};

struct sample {
	uint64_t ns;
	uint32_t event;
};

struct walk {
	struct critical_path *path;
	const struct model *model;
	uint32_t thread;
	uint64_t now_ns, moved_ns;
	VEC(uint32_t) locks; /* the waits for one that the walk went through, in that order */
	size_t open_lock;    /* those before it began after now_ns */
	struct map programs; /* a comm: its struct gaps */
	struct arena arena;
	VEC(struct sample) samples;
};

static void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->locks);
	map_deinit(&walk->programs);
	arena_deinit(&walk->arena);
	vec_deinit(&walk->samples);
}

static struct gaps *gaps_of(struct walk *walk, uint32_t thread)
{
	struct map_entry *entry =
		map_insert(&walk->programs,
			   (uintptr_t)capture_thread_process(walk->model->capture, thread)->comm);

	entry->pointer = entry->pointer ?: arena_alloc(&walk->arena, sizeof(struct gaps));
	return entry->pointer;
}

/* While a thread on the path waits for a lock, that is the cause, and its holder is the chain. */
static void charge_locks(struct walk *walk, uint64_t from_ns)
{
	for (; walk->open_lock < walk->locks.count; walk->open_lock++) {
		uint32_t wait = walk->locks.items[walk->open_lock];
		uint64_t start_ns = walk->model->capture->events.items[wait].start_ns;
		uint64_t until_ns = MIN(MAX(start_ns, from_ns), walk->now_ns);

		walk->path->event_ns[wait] += walk->now_ns - until_ns;
		walk->now_ns = until_ns;
		if (start_ns < from_ns)
			return;
	}
}

/* Moves back to the instant. The time is the event's, or with 0 a gap's. */
static void move_back(struct walk *walk, uint64_t from_ns, uint32_t event)
{
	from_ns = MIN(MAX(from_ns, walk->path->graph.start_ns), walk->now_ns);
	charge_locks(walk, from_ns);

	uint64_t ns = walk->now_ns - from_ns;
	struct gaps *gaps = gaps_of(walk, walk->thread);

	walk->now_ns = from_ns;
	if (event) {
		walk->path->event_ns[event] += ns;
		return;
	}
	gaps->ns += ns;
	if (ns > gaps->longest_ns) {
		gaps->longest_ns = ns;
		gaps->thread = walk->thread;
	}
}

static void note_sample(struct walk *walk, uint32_t id, uint64_t ns)
{
	struct gaps *gaps = gaps_of(walk, walk->thread);

	if (walk->open_lock < walk->locks.count)
		return;
	*(walk->model->events[id].kind == KIND_CPU ? &gaps->cpu_ns : &gaps->wait_ns) += ns;
	vec_push(&walk->samples, { ns, id });
}

static void pass_event(struct walk *walk, uint32_t id)
{
	const struct capture_event *event = &walk->model->capture->events.items[id];
	const struct event_class *class = &walk->model->events[id];
	uint32_t waker = walk->path->graph.waits[id].waker;

	move_back(walk, event_end_ns(event), 0);
	/* Each move is earlier than the last, so that no capture leads the walk in a circle. */
	if (!waker || event_end_ns(event) != walk->now_ns || walk->now_ns >= walk->moved_ns ||
	    walk->model->capture->threads.items[waker].start_ns >= walk->now_ns) {
		if (event_is_sample(event) && event_end_ns(event) == walk->now_ns)
			note_sample(walk, id, event->weight_ns);
		move_back(walk, event->start_ns, event_is_sample(event) ? 0 : id);
		return;
	}
	if (event_is_sample(event))
		note_sample(walk, id, event->weight_ns - event->duration_ns);
	if (class->kind == KIND_LOCK && !may_be_semaphore(class->operation))
		vec_push(&walk->locks, id);
	walk->moved_ns = walk->now_ns;
	walk->thread = waker;
}

static void walk_back(struct walk *walk)
{
	const struct command_graph *graph = &walk->path->graph;
	const struct timeline *timeline = walk->model->timeline;

	while (walk->now_ns > graph->start_ns) {
		size_t position = timeline_position(timeline, walk->thread, walk->now_ns - 1);
		uint32_t creator = graph->creators[walk->thread];

		if (position) {
			pass_event(walk, timeline_events(timeline, walk->thread).ids[position - 1]);
			continue;
		}
		/* With no known creator, the path goes on where it ended. */
		if (!creator && walk->thread == graph->last_thread) {
			move_back(walk, 0, 0);
			return;
		}
		move_back(walk, walk->model->capture->threads.items[walk->thread].start_ns, 0);
		walk->thread = creator ?: graph->last_thread;
	}
}

/* Takes `weight` of the weights that are left, and that part of the time. */
static uint64_t take_share(uint64_t *left_ns, uint64_t *weights_ns, uint64_t weight_ns)
{
	uint64_t ns = (unsigned __int128)*left_ns * weight_ns / (*weights_ns ?: 1);

	*left_ns -= ns;
	*weights_ns -= weight_ns;
	return ns;
}

/* Short waits take their weight out of the gaps, as far as those reach. The rest was running. */
static void share_out_gaps(struct walk *walk)
{
	const struct capture_event *events = walk->model->capture->events.items;

	vec_for_each(sample, &walk->samples) {
		struct gaps *gaps = gaps_of(walk, events[sample->event].thread);
		uint64_t waiting_ns = MIN(gaps->ns, gaps->wait_ns);

		if (walk->model->events[sample->event].kind == KIND_CPU)
			continue;

		uint64_t ns = take_share(&waiting_ns, &gaps->wait_ns, sample->ns);

		walk->path->event_ns[sample->event] += ns;
		gaps->ns -= ns;
	}
	vec_for_each(sample, &walk->samples) {
		struct gaps *gaps = gaps_of(walk, events[sample->event].thread);

		if (walk->model->events[sample->event].kind == KIND_CPU)
			walk->path->event_ns[sample->event] +=
				take_share(&gaps->ns, &gaps->cpu_ns, sample->ns);
	}
	for (uint32_t id = 1; id < walk->model->capture->threads.count; id++) {
		const struct gaps *gaps = gaps_of(walk, id);

		if (gaps->ns && gaps->thread == id)
			vec_push(&walk->path->unsampled, { gaps->ns, id });
	}
}

static bool serves_requests(const struct capture *capture)
{
	vec_for_each(bucket, &capture->buckets)
		if (bucket->count && !bucket->internal)
			return true;
	return capture->requests.count > 1;
}

/* A wait that ends when the clock says so, or when someone at the terminal does. */
static bool is_arbitrary(const struct critical_path *path, uint32_t id)
{
	const struct model *model = path->graph.model;
	const struct capture_event *event = &model->capture->events.items[id];
	enum wait_kind kind = model->events[id].kind;

	return kind == KIND_SLEEP || (event->wake_source == WAKE_TIMER && kind != KIND_NETWORK) ||
	       ((kind == KIND_PIPE || kind == KIND_OTHER) && !path->graph.waits[id].waker);
}

/* Whether an event shows that its thread had work, as a wait for more of it does not. */
static bool shows_work(const struct model *model, uint32_t id, uint64_t since_ns)
{
	const struct capture_event *event = &model->capture->events.items[id];
	const struct event_class *class = &model->events[id];

	if (class->kind == KIND_LOCK || class->kind == KIND_NETWORK)
		return class->operation != OP_ACCEPT &&
		       (!may_be_semaphore(class->operation) || event->start_ns > since_ns);
	if (class->kind == KIND_CONDITION || class->kind == KIND_PIPE)
		return event->start_ns > since_ns && event->wake_source == WAKE_THREAD;
	return class->kind == KIND_CPU || class->kind == KIND_DISK || class->kind == KIND_FAULT ||
	       class->kind == KIND_THROTTLED || class->kind == KIND_DEADLOCK ||
	       event->flags & EVENT_PREEMPTED;
}

/* Whether others worked up to the instant and outlived it, with no work from this thread. */
static bool others_work_until(const struct critical_path *path, uint32_t thread, uint64_t until_ns)
{
	const struct model *model = path->graph.model;
	const struct capture *capture = model->capture;
	uint64_t stretch_ns = MIN(critical_path_ns(path) / BUSY_DIVISOR, until_ns), busy_ns = 0;
	uint64_t since_ns = until_ns - stretch_ns;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		uint64_t from_ns = MAX(event->start_ns, since_ns);
		uint64_t to_ns = MIN(event_end_ns(event), until_ns);

		if (event->thread == thread || from_ns > to_ns || event->flags & EVENT_TASK ||
		    !is_command_thread(capture, event->thread))
			continue;
		if (path->graph.waits[id].waker == thread && model->events[id].kind != KIND_LOCK) {
			if (to_ns < until_ns)
				return false;
		} else if (capture->threads.items[event->thread].end_ns > until_ns &&
			   shows_work(model, id, since_ns)) {
			busy_ns += event_is_sample(event) ? event->weight_ns : to_ns - from_ns;
		}
	}
	return busy_ns > stretch_ns / BUSY_DIVISOR;
}

/* Most of the path is one thread's timer, which cut the work of the others off. */
static bool runs_for_set_time(const struct critical_path *path)
{
	const struct capture *capture = path->graph.model->capture;
	_cleanup_tally_ struct tally threads = {};
	uint64_t timer_ns = 0;

	for (uint32_t id = 1; id < capture->events.count; id++)
		if (path->event_ns[id] && is_arbitrary(path, id))
			tally_add(&threads, capture->events.items[id].thread, path->event_ns[id]);
	if (threads.best_sum < critical_path_ns(path) / 2)
		return false;
	for (uint32_t id = 1; id < capture->events.count; id++)
		if (path->event_ns[id] && capture->events.items[id].thread == threads.best &&
		    is_arbitrary(path, id))
			timer_ns = MAX(timer_ns, event_end_ns(&capture->events.items[id]));
	return others_work_until(path, threads.best, timer_ns);
}

struct critical_path *critical_path_create(const struct model *model)
{
	_cleanup_(critical_path_destroyp) struct critical_path *path = xcalloc(1, sizeof(*path));

	if (serves_requests(model->capture) || !command_graph_init(&path->graph, model))
		return NULL;

	_cleanup_(walk_deinit) struct walk walk = { .path = path,
						    .model = model,
						    .thread = path->graph.last_thread,
						    .now_ns = path->graph.end_ns,
						    .moved_ns = UINT64_MAX };

	path->event_ns = xcalloc(model->capture->events.count, sizeof(*path->event_ns));
	walk_back(&walk);
	share_out_gaps(&walk);
	if (runs_for_set_time(path))
		return NULL;

	struct task_time tasks = charge_tasks(model, path->event_ns);

	path->task_ns = tasks.moved_ns;
	return tasks.unexplained_ns > critical_path_ns(path) / SCHEDULER_DIVISOR ? NULL
										 : take_ptr(&path);
}

void critical_path_destroy(struct critical_path *path)
{
	command_graph_deinit(&path->graph);
	free(path->event_ns);
	vec_deinit(&path->unsampled);
	free(path);
}
