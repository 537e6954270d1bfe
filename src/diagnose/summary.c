#include "diagnose/summary.h"

#include <sys/param.h>

enum {
	/* A range with room for fewer samples of waits is split better by the ledger. */
	ENOUGH_SAMPLES = 50,
};

/* The weights of one thread's events: of the waits that are all recorded, and of the samples. */
struct weights {
	struct time_split exact, sampled;
	uint64_t coarsest_ns; /* the heaviest sample of a wait */
};

struct thread_weights {
	struct weights in_range, in_window;
};

static void weights_add(struct weights *weights, const struct capture_event *event, bool idle,
			uint64_t ns)
{
	struct time_split *split = event_is_sample(event) ? &weights->sampled : &weights->exact;

	split->state_ns[event->state] += ns;
	split->idle_ns += idle ? ns : 0;
	if (event_is_sample(event) && event->state != STATE_RUNNING)
		weights->coarsest_ns = MAX(weights->coarsest_ns, ns);
}

static struct time_split weights_sum(const struct weights *weights)
{
	struct time_split sum = weights->exact;

	time_split_add(&sum, &weights->sampled);
	return sum;
}

/* Scaled to the ledger, so that the noise of sampling does not pass for harmful time. */
static uint64_t idle_part_ns(uint64_t blocked_ns, struct time_split seen)
{
	return (unsigned __int128)blocked_ns * seen.idle_ns / (seen.state_ns[STATE_BLOCKED] ?: 1);
}

/* A thread's time within a range, while it is being shared among the states. */
struct estimate {
	struct time_split split;
	uint64_t left_ns;                 /* of the range */
	uint64_t unspent_ns[STATE_COUNT]; /* of the ledger, without the waits that are all recorded
					   */
};

static void grant_running(struct estimate *estimate, uint64_t estimate_ns)
{
	uint64_t ns = MIN(estimate_ns, MIN(estimate->left_ns, estimate->unspent_ns[STATE_RUNNING]));

	estimate->split.state_ns[STATE_RUNNING] += ns;
	estimate->unspent_ns[STATE_RUNNING] -= ns;
	estimate->left_ns -= ns;
}

/* Estimates that together exceed what is left shrink in proportion. */
static void grant_waits(struct estimate *estimate, const uint64_t estimates_ns[STATE_COUNT])
{
	unsigned __int128 total_ns = 0;

	for (int state = STATE_RUNNING + 1; state < STATE_COUNT; state++)
		total_ns += estimates_ns[state];
	for (int state = STATE_RUNNING + 1; state < STATE_COUNT; state++) {
		uint64_t estimate_ns = estimates_ns[state];
		uint64_t ns = total_ns > estimate->left_ns ? (unsigned __int128)estimate_ns *
								     estimate->left_ns / total_ns
							   : estimate_ns;

		ns = MIN(ns, estimate->unspent_ns[state]);
		estimate->split.state_ns[state] += ns;
		estimate->unspent_ns[state] -= ns;
		estimate->left_ns -= ns;
		total_ns -= estimate_ns;
	}
}

/* A short range may hold no sample of the short waits that fill it. */
static struct time_split witness_of_short_waits(const struct thread_weights *weights)
{
	if (weights->in_range.sampled.state_ns[STATE_BLOCKED])
		return weights->in_range.sampled;
	return weights->in_window.sampled.state_ns[STATE_BLOCKED] ? weights->in_window.sampled
								  : weights->in_window.exact;
}

/* The ledger knows no ranges, but it bounds each state, and shares out what no event explains. */
static struct time_split estimate_range(const struct view *view,
					const struct capture_thread *thread,
					const struct thread_weights *weights)
{
	const struct weights *seen = &weights->in_range;
	uint64_t from_ns = MAX(thread->start_ns, view->since_ns);
	uint64_t wall_ns = MAX(from_ns, MIN(thread->end_ns, view->until_ns)) - from_ns;
	struct estimate estimate = { .left_ns = wall_ns };
	struct time_split *split = &estimate.split;

	for (int state = 0; state < STATE_COUNT; state++) {
		uint64_t ledger_ns = thread->state_ns[state];

		split->state_ns[state] = MIN(estimate.left_ns, seen->exact.state_ns[state]);
		estimate.left_ns -= split->state_ns[state];
		estimate.unspent_ns[state] =
			ledger_ns - MIN(ledger_ns, weights->in_window.exact.state_ns[state]);
	}

	uint64_t long_waits_ns = split->state_ns[STATE_BLOCKED];

	grant_running(&estimate, seen->sampled.state_ns[STATE_RUNNING]);
	if (estimate.left_ns / ENOUGH_SAMPLES >= weights->in_window.coarsest_ns)
		grant_waits(&estimate, seen->sampled.state_ns);
	grant_waits(&estimate, estimate.unspent_ns);
	grant_running(&estimate, estimate.left_ns);
	split->wall_ns = wall_ns - estimate.left_ns;
	split->idle_ns = idle_part_ns(long_waits_ns, seen->exact) +
			 idle_part_ns(split->state_ns[STATE_BLOCKED] - long_waits_ns,
				      witness_of_short_waits(weights));
	return *split;
}

static struct time_split read_ledger(const struct capture_thread *thread,
				     const struct weights *weights)
{
	struct time_split split = {
		.wall_ns = thread->end_ns - thread->start_ns,
		.idle_ns = idle_part_ns(thread->state_ns[STATE_BLOCKED], weights_sum(weights)),
	};

	memcpy(split.state_ns, thread->state_ns, sizeof(split.state_ns));
	return split;
}

static void sum_threads(struct summary *summary, const struct view *view)
{
	const struct capture *capture = view->capture;
	_cleanup_free_ struct thread_weights *weights =
		xcalloc(capture->threads.count, sizeof(*weights));

	summary->threads = xcalloc(capture->threads.count, sizeof(*summary->threads));
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		const struct judgement *judged = &view->events[id];
		uint64_t weight_ns = view_weight_ns(view, id);

		if (view->selected[event->thread] && event->flags & EVENT_TASK &&
		    judged->reason == REASON_HARMFUL &&
		    view->model->events[id].kind != KIND_RUNQUEUE)
			summary->blocked_tasks_ns += weight_ns;
		if (!view->selected[event->thread] || event->flags & EVENT_TASK)
			continue;
		weights_add(&weights[event->thread].in_range, event, judged->idle, weight_ns);
		weights_add(&weights[event->thread].in_window, event, judged->idle,
			    event->weight_ns);
		if (judged->idle && judged->verdict != VERDICT_FILTERED)
			summary->idle_ns[judged->reason] += weight_ns;
	}
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		const struct capture_thread *thread = &capture->threads.items[id];

		if (view->selected[id])
			summary->threads[id] =
				view->ranged ? estimate_range(view, thread, &weights[id])
					     : read_ledger(thread, &weights[id].in_window);
	}
}

static void sum_losses(struct summary *summary, const struct capture *capture)
{
	_cleanup_(map_deinit) struct map numbers = {};

	for (size_t id = 1; id < capture->losses.count; id++) {
		const struct capture_loss *loss = &capture->losses.items[id];
		struct map_entry *number = map_insert(&numbers, (uintptr_t)loss->cause);

		if (!number->value) {
			vec_push(&summary->losses, { .cause = loss->cause, .cure = loss->cure });
			number->value = summary->losses.count;
		}
		summary->losses.items[number->value - 1].events += loss->events;
		summary->losses.items[number->value - 1].lost_ns += loss->lost_ns;
		summary->lost_events += loss->events;
		summary->lost_ns += loss->lost_ns;
	}
}

static int highest_first(const void *left, const void *right)
{
	const struct raised_process *a = left, *b = right;

	return COMPARE(b->threshold_ns, a->threshold_ns)
		       ?: COMPARE(b->cpu_period_ns, a->cpu_period_ns)
		       ?: COMPARE(a->process, b->process);
}

static void sum_thresholds(struct summary *summary, const struct capture *capture)
{
	_cleanup_free_ struct raised_process *highest =
		xcalloc(capture->processes.count, sizeof(*highest));

	for (size_t id = 1; id < capture->thresholds.count; id++) {
		const struct capture_threshold *row = &capture->thresholds.items[id];
		struct raised_process *own = &highest[row->process];

		own->threshold_ns = MAX(own->threshold_ns, row->threshold_ns);
		own->cpu_period_ns = MAX(own->cpu_period_ns, row->cpu_period_ns);
		summary->min_threshold_ns =
			id == 1 ? row->threshold_ns
				: MIN(summary->min_threshold_ns, row->threshold_ns);
	}
	summary->max_threshold_ns = capture_highest_threshold_ns(capture);
	summary->common_threshold_ns = highest[0].threshold_ns;
	for (uint32_t id = 1; id < capture->processes.count; id++)
		if (highest[id].threshold_ns > summary->common_threshold_ns ||
		    highest[id].cpu_period_ns > capture->info.cpu_period_ns)
			vec_push(&summary->raised,
				 { id, MAX(highest[id].threshold_ns, summary->common_threshold_ns),
				   highest[id].cpu_period_ns });
	vec_sort(&summary->raised, highest_first);
}

void summary_init(struct summary *summary, const struct view *view)
{
	const struct capture *capture = view->capture;

	*summary = (struct summary){};
	sum_threads(summary, view);
	sum_losses(summary, capture);
	sum_thresholds(summary, capture);
}

void summary_deinit(struct summary *summary)
{
	free(take_ptr(&summary->threads));
	vec_deinit(&summary->losses);
	vec_deinit(&summary->raised);
}

void time_split_add(struct time_split *sum, const struct time_split *part)
{
	sum->wall_ns += part->wall_ns;
	sum->idle_ns += part->idle_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_ns[state] += part->state_ns[state];
}
