/*
 * A wait names only the thread that had the CPU last. On-CPU samples show the others, but only of
 * traced threads. So the samples have their weight, and the last holders share what is left.
 */
#include "diagnose/cpu_rivals.h"

#include <sys/param.h>

#include "model/timeline.h"

#define CLEAR_SHARE 0.5
#define BRANCH_SHARE 0.05
/* A thread that runs for long is seldom the last: the target's own get in ahead of each other. */
#define UNSAMPLED_FACTOR 5

struct sample {
	uint64_t time_ns, weight_ns;
	uint32_t cpu, thread;
};

typedef VEC(struct sample) sample_vec;

/* All processes of one name. */
struct rival {
	double ns, heaviest_ns;
	uint32_t thread, thread_count;
};

typedef VEC(struct rival) rival_vec;

/* By thread id. */
struct shares {
	double *sampled_ns, *last_ns;
};

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->time_ns, b->time_ns);
}

static void add_wait(const struct view *view, const sample_vec *samples, uint32_t id,
		     struct shares *shares)
{
	const struct capture_event *wait = &view->capture->events.items[id];
	const struct sample start = { .time_ns = wait->start_ns, .cpu = wait->cpu };
	const struct sample end = { .time_ns = event_end_ns(wait), .cpu = wait->cpu };
	double ns = (double)view_weight_ns(view, id);
	size_t first = 0;

	shares->last_ns[wait->holder] += ns;
	for (size_t high = samples->count; first < high;) {
		size_t middle = first + (high - first) / 2;

		if (compare_samples(&samples->items[middle], &start) < 0)
			first = middle + 1;
		else
			high = middle;
	}
	for (; first < samples->count && compare_samples(&samples->items[first], &end) < 0; first++)
		shares->sampled_ns[samples->items[first].thread] +=
			(double)samples->items[first].weight_ns * ns / (double)wait->duration_ns;
}

static void add_waits(const struct view *view, struct id_list waits, struct shares *shares)
{
	_cleanup_vec_ sample_vec samples = {};

	vec_for_each(event, &view->capture->events)
		if (event->thread && event->state == STATE_RUNNING && !(event->flags & EVENT_TASK))
			vec_push(&samples,
				 { event->start_ns, event->weight_ns, event->cpu, event->thread });
	vec_sort(&samples, compare_samples);
	for (size_t i = 0; i < waits.count; i++)
		if (!is_of_task(view, waits.ids[i]))
			add_wait(view, &samples, waits.ids[i], shares);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct rival *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->thread, b->thread);
}

static void add_rival(rival_vec *rivals, struct map_entry *place, uint32_t thread, double ns)
{
	if (!place->value || !rivals->items) {
		vec_push(rivals, { .thread = thread });
		place->value = rivals->count;
	}

	struct rival *rival = &rivals->items[place->value - 1];

	rival->ns += ns;
	rival->thread_count++;
	rival->thread = ns > rival->heaviest_ns ? thread : rival->thread;
	rival->heaviest_ns = MAX(rival->heaviest_ns, ns);
}

/* Returns the time of all the waits. */
static double list_rivals(const struct capture *capture, const struct shares *shares,
			  rival_vec *rivals)
{
	_cleanup_(map_deinit) struct map places = {};
	double all_ns = shares->last_ns[0], sampled_ns = 0, unsampled_ns = shares->last_ns[0];

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		all_ns += shares->last_ns[id];
		sampled_ns += shares->sampled_ns[id];
		unsampled_ns += shares->sampled_ns[id] > 0 ? 0 : shares->last_ns[id];
	}

	/* What the samples leave goes to those without any, as far as they were seen to hold it. */
	double rest_ns = MIN(MAX(all_ns - sampled_ns, 0), UNSAMPLED_FACTOR * unsampled_ns);

	for (uint32_t id = 1; id < capture->threads.count; id++) {
		double ns = shares->sampled_ns[id] > 0
				    ? shares->sampled_ns[id] / sampled_ns * (all_ns - rest_ns)
				    : shares->last_ns[id] / MAX(unsampled_ns, 1) * rest_ns;

		if (ns > 0)
			add_rival(rivals,
				  map_insert(&places,
					     (uintptr_t)capture_thread_process(capture, id)->comm),
				  id, ns);
	}
	vec_sort(rivals, heaviest_first);
	return all_ns;
}

static uint32_t usual_stack(const struct view *view, uint32_t thread)
{
	const struct capture_event *events = view->capture->events.items;
	struct id_list own = timeline_events(view->model->timeline, thread);
	_cleanup_tally_ struct tally stacks = {};

	for (size_t i = 0; i < own.count; i++)
		if (events[own.ids[i]].state == STATE_RUNNING)
			tally_add(&stacks, events[own.ids[i]].user_stack,
				  events[own.ids[i]].weight_ns);
	return stacks.best;
}

void cpu_rivals_find(const struct view *view, struct arena *arena, struct finding *finding,
		     struct id_list waits)
{
	size_t count = view->capture->threads.count;
	_cleanup_free_ double *by_thread = xcalloc(2 * count, sizeof(*by_thread));
	struct shares shares = { by_thread, by_thread + count };
	_cleanup_vec_ rival_vec rivals = {};

	add_waits(view, waits, &shares);

	double all_ns = list_rivals(view->capture, &shares, &rivals);

	/* Those that name no holder say that the CPU was free, or had by someone out of sight. */
	if (!rivals.count || !*finding->resource)
		return;
	vec_for_each(rival, &rivals) {
		struct chain_link link = { .thread = rival->thread,
					   .kind = KIND_CPU,
					   .resource = "",
					   .user_stack = usual_stack(view, rival->thread),
					   .thread_count = rival->thread_count,
					   .share = rival->ns / all_ns,
					   .state_known = true };

		if (rival > rivals.items && link.share < BRANCH_SHARE)
			break;
		vec_push(&finding->branches,
			 { link, source_place_of(view->model, link.user_stack), link.share, 0 });
	}

	struct chain_link first = finding->branches.items[0].link;
	const struct capture_process *process = capture_thread_process(view->capture, first.thread);

	if (first.share < CLEAR_SHARE)
		first.doubt = arena_printf(arena, "this accounts for only %.0f%% of the wait",
					   100 * first.share);
	vec_push(&finding->chain, first);
	finding->resource =
		arena_printf(arena, "CPU taken by %s (pid %u)", process->comm, process->pid);
	finding->resource_count = rivals.count;
	finding->resource_ns = (uint64_t)(first.share * (double)finding->total_ns);
}
