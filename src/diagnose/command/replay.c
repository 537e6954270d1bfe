/*
 * Births, events and exits are taken in the order of the recording, and each thread carries how far
 * it is ahead of it. A wait for another thread ends when both have got there.
 */
#include "diagnose/command/replay.h"

#include <sys/param.h>

#include "model/kernel_stack.h"
#include "model/timeline.h"

#define BUSY_SHARE 0.75

enum {
	MAX_SLOTS = 256
};

enum moment_type {
	MOMENT_BIRTH,
	MOMENT_EVENT, /* its end */
	MOMENT_EXIT,
};

struct moment {
	uint64_t time_ns;
	uint32_t thread, event;
	uint8_t type;
	bool frees_slot; /* the thread could start no more children until one of them ended */
};

/* A point of the replay, and the finding with most of the way there, by a running majority vote. */
struct progress {
	uint64_t ahead_ns;
	uint64_t votes_ns;
	uint32_t leader;
};

struct ending {
	uint64_t time_ns; /* in the replay */
	struct progress progress;
};

struct runner {
	struct progress progress;
	uint64_t born_ns;
	uint64_t removed_until_ns; /* the recorded end of its last event that was taken out */
	struct ending last_child;  /* of those that have ended */
	VEC(struct ending) slots;  /* the latest ends of the children that it has started */
};

struct lifetime {
	uint64_t ns;
	struct progress progress;
};

struct replay {
	const struct critical_path *path;
	const struct capture *capture;
	const struct findings *findings;
	VEC(struct moment) moments;
	uint32_t *slot_counts; /* by thread: the most children that it had at once */
	/* By thread, and for one run. */
	struct runner *runners;
	struct lifetime *lifetimes;
	uint32_t removed;
	bool has_lifetimes;
};

static int earliest_first(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->type, b->type) ?: COMPARE(a->event, b->event) ?: COMPARE(a->thread, b->thread);
}

/* A parent in vfork() is let go in the same way, and waits uninterruptibly. */
static bool is_ended_by_exit(const struct replay *replay, uint32_t id)
{
	const struct capture_event *event = &replay->capture->events.items[id];

	return replay->path->graph.waits[id].waker && !(event->flags & EVENT_UNINTERRUPTIBLE) &&
	       replay->path->graph.model->kernel[event->waker_kernel_stack].marks & KERNEL_EXIT;
}

static uint32_t parent_of(const struct replay *replay, uint32_t thread)
{
	return is_main_thread(replay->capture, thread) ? replay->path->graph.creators[thread] : 0;
}

/*
 * A thread that has all the children it ever has, waits for something else than a child, and starts
 * one as soon as one ends, was waiting for a job slot. One that waits for the child itself may need
 * its result, and is taken to.
 */
static void find_slots(struct replay *replay)
{
	size_t count = replay->capture->threads.count;
	_cleanup_free_ uint32_t *live = xcalloc(count, sizeof(*live));
	_cleanup_free_ size_t *last_waits = xcalloc(count, sizeof(*last_waits));

	vec_for_each(moment, &replay->moments) {
		uint32_t parent = parent_of(replay, moment->thread);

		live[parent] += (moment->type == MOMENT_BIRTH) - (moment->type == MOMENT_EXIT);
		replay->slot_counts[parent] = MAX(replay->slot_counts[parent], live[parent]);
	}
	vec_for_each(moment, &replay->moments) {
		uint32_t parent = parent_of(replay, moment->thread), thread = moment->thread;
		uint32_t slots = replay->slot_counts[thread];

		live[parent] += (moment->type == MOMENT_BIRTH) - (moment->type == MOMENT_EXIT);
		if (moment->type == MOMENT_BIRTH && last_waits[parent])
			replay->moments.items[last_waits[parent] - 1].frees_slot = true;
		if (!is_ended_by_exit(replay, moment->event))
			continue;

		bool full = live[thread] == slots && slots > 1 && slots <= MAX_SLOTS &&
			    replay->path->graph.model->events[moment->event].kind != KIND_CHILD;

		last_waits[thread] = full ? 1 + (moment - replay->moments.items) : 0;
	}
}

struct replay *replay_create(const struct critical_path *path, const struct findings *findings)
{
	const struct model *model = path->graph.model;
	const struct capture *capture = model->capture;
	struct replay *replay = xcalloc(1, sizeof(*replay));

	*replay = (struct replay){ .path = path, .capture = capture, .findings = findings };
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];
		struct id_list own = timeline_events(model->timeline, id);

		if (!is_command_thread(capture, id) || thread->end_ns < thread->start_ns)
			continue;
		vec_push(&replay->moments, { thread->start_ns, id, .type = MOMENT_BIRTH });
		vec_push(&replay->moments, { thread->end_ns, id, .type = MOMENT_EXIT });
		for (size_t i = 0; i < own.count; i++)
			vec_push(&replay->moments,
				 { event_end_ns(&capture->events.items[own.ids[i]]), id, own.ids[i],
				   .type = MOMENT_EVENT });
	}
	vec_sort(&replay->moments, earliest_first);
	replay->slot_counts = xcalloc(capture->threads.count, sizeof(*replay->slot_counts));
	replay->runners = xcalloc(capture->threads.count, sizeof(*replay->runners));
	replay->lifetimes = xcalloc(capture->threads.count, sizeof(*replay->lifetimes));
	find_slots(replay);
	return replay;
}

void replay_destroy(struct replay *replay)
{
	vec_deinit(&replay->moments);
	free(replay->slot_counts);
	free(replay->runners);
	free(replay->lifetimes);
	free(replay);
}

static void vote(struct progress *progress, uint32_t finding, uint64_t ns)
{
	if (finding == progress->leader) {
		progress->votes_ns += ns;
	} else if (ns > progress->votes_ns) {
		progress->leader = finding;
		progress->votes_ns = ns - progress->votes_ns;
	} else {
		progress->votes_ns -= ns;
	}
}

static struct ending ending_at(const struct runner *runner, uint64_t recorded_ns)
{
	return (struct ending){ recorded_ns - MIN(runner->progress.ahead_ns, recorded_ns),
				runner->progress };
}

/* The runner is at recorded_ns of its own history, and cannot go on before `other` has happened. */
static void await(struct runner *runner, uint64_t recorded_ns, struct ending other)
{
	if (other.time_ns <= ending_at(runner, recorded_ns).time_ns)
		return;
	runner->progress = other.progress;
	runner->progress.ahead_ns = recorded_ns - MIN(other.time_ns, recorded_ns);
}

static struct ending *first_free(struct runner *runner)
{
	struct ending *first = runner->slots.items;

	vec_for_each(slot, &runner->slots)
		if (slot->time_ns < first->time_ns)
			first = slot;
	return first;
}

static void replay_birth(struct replay *replay, const struct moment *moment)
{
	struct runner *runner = &replay->runners[moment->thread];
	uint32_t parent = parent_of(replay, moment->thread), slots = replay->slot_counts[parent];
	const struct lifetime *lifetime = &replay->lifetimes[moment->thread];
	uint32_t creator = replay->path->graph.creators[moment->thread];

	runner->progress = replay->runners[creator].progress;
	runner->born_ns = ending_at(runner, moment->time_ns).time_ns;
	if (!parent || !replay->has_lifetimes || slots > MAX_SLOTS)
		return;

	struct runner *owner = &replay->runners[parent];
	struct ending *slot =
		owner->slots.count < slots ? vec_add(&owner->slots) : first_free(owner);

	if (runner->born_ns + lifetime->ns > slot->time_ns)
		*slot = (struct ending){ runner->born_ns + lifetime->ns, lifetime->progress };
}

static void replay_event(struct replay *replay, const struct moment *moment)
{
	const struct capture_event *event = &replay->capture->events.items[moment->event];
	const struct dependency *wait = &replay->path->graph.waits[moment->event];
	struct runner *runner = &replay->runners[moment->thread];
	uint32_t finding = replay->findings->of_event[moment->event];
	uint64_t critical_ns = replay->path->event_ns[moment->event];
	/* On the path, samples have been fitted to the time that they stand for. */
	uint64_t ns = event_is_sample(event) && critical_ns && !wait->waker ? critical_ns
									    : event->weight_ns;

	/* With no wait there is no wake-up, and no wait for a CPU after that. */
	bool removed = finding == replay->removed || (event->state == STATE_RUNNABLE &&
						      event->start_ns == runner->removed_until_ns);

	if (removed)
		runner->removed_until_ns = moment->time_ns;
	if (!removed && !wait->waker && !(wait->polling && !critical_ns)) {
		vote(&runner->progress, finding, ns);
		return;
	}
	runner->progress.ahead_ns = MIN(runner->progress.ahead_ns + ns, moment->time_ns);
	if (removed || !wait->waker)
		return;
	if (moment->frees_slot && runner->slots.count) {
		await(runner, moment->time_ns, *first_free(runner));
		return;
	}
	await(runner, moment->time_ns, ending_at(&replay->runners[wait->waker], moment->time_ns));
	/* It may also have needed a child that had ended by then, for which it never waited. */
	if (is_ended_by_exit(replay, moment->event))
		await(runner, moment->time_ns, runner->last_child);
}

static void replay_exit(struct replay *replay, const struct moment *moment)
{
	const struct command_graph *graph = &replay->path->graph;
	struct runner *runner = &replay->runners[moment->thread];
	uint32_t creator = graph->creators[moment->thread];

	await(runner, moment->time_ns, runner->last_child);

	struct ending end = ending_at(runner, moment->time_ns);
	bool awaited =
		parent_of(replay, moment->thread) ||
		(creator &&
		 graph->waits[timeline_at(graph->model->timeline, creator, moment->time_ns)].waker);

	replay->lifetimes[moment->thread] =
		(struct lifetime){ end.time_ns - MIN(runner->born_ns, end.time_ns), end.progress };
	if (awaited && end.time_ns > replay->runners[creator].last_child.time_ns)
		replay->runners[creator].last_child = end;
}

static struct ending run(struct replay *replay)
{
	static void (*const steps[])(struct replay *, const struct moment *) = {
		[MOMENT_BIRTH] = replay_birth,
		[MOMENT_EVENT] = replay_event,
		[MOMENT_EXIT] = replay_exit,
	};
	const struct command_graph *graph = &replay->path->graph;

	vec_for_each(moment, &replay->moments)
		steps[moment->type](replay, moment);

	struct ending end = ending_at(&replay->runners[graph->last_thread], graph->end_ns);

	for (size_t id = 0; id < replay->capture->threads.count; id++) {
		vec_deinit(&replay->runners[id].slots);
		replay->runners[id] = (struct runner){};
	}
	return end;
}

/* The least time in which the CPUs can do the work that is left. */
static uint64_t cpu_bound_ns(const struct replay *replay)
{
	const struct capture *capture = replay->capture;
	const struct finding *finding = &replay->findings->ranked.items[replay->removed - 1];
	uint64_t ns = 0;

	vec_for_each(thread, &capture->threads)
		if (thread->role == THREAD_TARGET)
			ns += thread->state_ns[STATE_RUNNING];
	if (finding->kind == KIND_CPU)
		ns -= MIN(ns, finding->total_ns);
	ns /= capture->info.cpu_count ?: 1;
	/* If it kept them all busy itself, the cure for its waits for one is more of them. */
	return finding->kind == KIND_RUNQUEUE &&
			       (double)ns > BUSY_SHARE * (double)critical_path_ns(replay->path)
		       ? 0
		       : ns;
}

struct replay_result replay_without(struct replay *replay, uint32_t finding)
{
	uint64_t start_ns = replay->path->graph.start_ns;

	/* Which slot is free first depends on children that the recording has yet to end. */
	replay->removed = finding;
	replay->has_lifetimes = false;
	run(replay);
	replay->has_lifetimes = true;

	struct ending end = run(replay);
	uint64_t path_ns = end.time_ns - MIN(start_ns, end.time_ns), cpu_ns = cpu_bound_ns(replay);

	return (struct replay_result){
		.elapsed_ns = MIN(MAX(path_ns, cpu_ns), critical_path_ns(replay->path)),
		.successor = end.progress.leader,
		.cpu_bound = cpu_ns > path_ns,
	};
}
