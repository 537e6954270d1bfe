#include "diagnose/votes.h"

#include <sys/param.h>

/* An on-CPU sample weighs ten times a wait sampled at 1 ms, so honest densities differ by that. */
#define MAX_DENSITY_RATIO 10
/* A sample that weighs more than this many times the stretch that it fell in is a lucky hit. */
#define LUCKY_DENSITY 2

enum {
	INSTANTS = 1024
};

/* What the time of a finding's events counts for, by how the reader of a long capture kept them. */
struct emphasis {
	double in_slice, merged;
};

/* Little is known of the time around a merged event, so those in the slices vote in its place. */
static struct emphasis emphasis_of(const struct view *view, struct id_list events)
{
	double in_slice_ns = 0, merged_ns = 0;

	for (size_t i = 0; view->capture->slice_stride && i < events.count; i++) {
		const struct capture_event *event = &view->capture->events.items[events.ids[i]];
		double ns = (double)view_weight_ns(view, events.ids[i]);

		in_slice_ns += event->in_slice ? ns : 0;
		merged_ns += event->left_out ? ns : 0;
	}

	/* More than that is a burst which the slices have missed. */
	double moved_ns = MIN(merged_ns, 2 * (double)view->capture->slice_stride * in_slice_ns);

	return moved_ns > 0
		       ? (struct emphasis){ 1 + moved_ns / in_slice_ns, 1 - moved_ns / merged_ns }
		       : (struct emphasis){ 1, 1 };
}

void votes_spread(vote_vec *votes, const struct view *view, struct id_list events,
		  uint64_t total_ns)
{
	const struct emphasis emphasis = emphasis_of(view, events);
	double step_ns = (double)total_ns / INSTANTS, next_ns = step_ns / 2, passed_ns = 0;

	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event = &view->capture->events.items[events.ids[i]];
		uint64_t from_ns = MAX(event->start_ns, view->since_ns);
		uint64_t to_ns = MAX(from_ns, MIN(event_end_ns(event), view->until_ns));

		passed_ns += (double)view_weight_ns(view, events.ids[i]) *
			     (event->in_slice   ? emphasis.in_slice
			      : event->left_out ? emphasis.merged
						: 1);
		while (next_ns < passed_ns && votes->count < INSTANTS) {
			/* Within its wait an instant is scattered, lest it keep step with a loop.
			 */
			uint64_t offset_ns = hash_number(votes->count + 1) % (to_ns - from_ns ?: 1);

			vec_push(votes, { .blame = { .event = events.ids[i],
						     .time_ns = from_ns + offset_ns },
					  .ns = step_ns });
			next_ns += step_ns;
		}
	}
}

static int compare_densities(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static struct blame unsampled(const struct blame *blame)
{
	return (struct blame){ .type = BLAME_UNSAMPLED,
			       .thread = blame->thread,
			       .ended = blame->ended };
}

/* One or two lucky hits show that a state occurs, and not that it fills the waits. */
static void forget_lucky_samples(vote_vec *votes, const struct capture *capture)
{
	const struct capture_event *events = capture->events.items;
	_cleanup_(map_deinit) struct map seen = {};
	size_t of_state[STATE_COUNT] = {};

	vec_for_each(vote, votes)
		if (vote->blame.type == BLAME_EVENT &&
		    !map_insert(&seen, vote->blame.event)->value++)
			of_state[events[vote->blame.event].state]++;
	vec_for_each(vote, votes)
		if (vote->blame.density > LUCKY_DENSITY &&
		    of_state[events[vote->blame.event].state] < FEW_SAMPLES)
			vote->blame = unsampled(&vote->blame);
}

/* Under a high threshold a sampled wait is rarer than an on-CPU sample, and rightly weighs more. */
static double rarity(const struct capture *capture, uint32_t id)
{
	const struct capture_event *event = &capture->events.items[id];
	uint64_t period_ns = capture->info.cpu_period_ns;

	return event_is_sample(event) && period_ns && event->weight_ns > period_ns
		       ? (double)event->weight_ns / (double)period_ns
		       : 1;
}

/* One sample that chanced to fall into a wait of microseconds must not outvote all the others. */
static void limit_densities(vote_vec *votes, const struct capture *capture)
{
	_cleanup_vec_ VEC(double) densities = {};

	vec_for_each(vote, votes)
		if (vote->blame.density > 0)
			vec_push(&densities,
				 vote->blame.density / rarity(capture, vote->blame.event));
	if (!densities.count)
		return;
	vec_sort(&densities, compare_densities);

	double limit = MAX_DENSITY_RATIO * densities.items[densities.count / 2];

	vec_for_each(vote, votes)
		vote->blame.density =
			MIN(vote->blame.density, limit * rarity(capture, vote->blame.event));
}

static double sampled_ns(const vote_vec *votes)
{
	double ns = 0;

	vec_for_each(vote, votes)
		ns += vote->blame.density * vote->ns;
	return ns;
}

/*
 * Shares the time that only samples can speak for among the samples, by how densely they lie.
 * They get no more than they weigh: the rest may have gone to waits that no sample caught.
 */
static void let_samples_speak(vote_vec *votes, const struct capture *capture)
{
	double open_ns = 0;

	forget_lucky_samples(votes, capture);
	vec_for_each(vote, votes)
		if (vote->blame.type == BLAME_UNSAMPLED || vote->blame.density > 0)
			open_ns += vote->ns;

	double explained_ns = MIN(open_ns, sampled_ns(votes));

	if (explained_ns <= 0)
		return;
	limit_densities(votes, capture);

	double scale = explained_ns / sampled_ns(votes), unexplained = 1 - explained_ns / open_ns;

	for (size_t i = votes->count; i--;) {
		struct vote *vote = &votes->items[i];
		struct vote rest = { .blame = unsampled(&vote->blame),
				     .ns = vote->ns * unexplained };

		if (vote->blame.type == BLAME_UNSAMPLED) {
			*vote = rest;
		} else if (vote->blame.density > 0) {
			vote->ns *= vote->blame.density * scale;
			vec_push(votes, rest);
		}
	}
}

/* A thread is followed only once it has woken a target. Several later waits speak for the first. */
static void forget_time_before_following(vote_vec *votes, const struct capture *capture)
{
	_cleanup_(map_deinit) struct map traced_waits = {};

	vec_for_each(vote, votes)
		if (vote->blame.type == BLAME_EVENT)
			map_insert(&traced_waits, vote->blame.ended);
	vec_for_each(vote, votes)
		if (traced_waits.count >= FEW_SAMPLES && vote->blame.type == BLAME_UNTRACED &&
		    capture->threads.items[vote->blame.thread].role == THREAD_FOLLOWED)
			vote->ns = 0;
}

void votes_cast(vote_vec *votes, const struct view *view)
{
	vec_for_each(vote, votes)
		vote->blame = blame_at(view, vote->blame.event, vote->blame.time_ns);
	let_samples_speak(votes, view->capture);
	forget_time_before_following(votes, view->capture);
}
