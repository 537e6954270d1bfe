#include "diff/diff.h"

#include <math.h>

#include "diagnose/summary.h"
#include "diff/match.h"

/* One late turn on a busy machine costs about this much, however short the recording. */
#define NOISE_MIN_NS 50e6

/* This many times as many requests are not chance. */
#define MUCH_MORE_WORK 1.25

/* A fix moves time down this list: what stops queueing does its I/O, and then computes. */
enum tier {
	TIER_COMPUTING,
	TIER_WAITING,
	TIER_QUEUEING,
	TIER_COUNT,
};

const char *change_name(enum change change)
{
	static const char *const names[CHANGE_COUNT] = {
		[CHANGE_SAME] = "same",     [CHANGE_GREW] = "grew",
		[CHANGE_SHRANK] = "shrank", [CHANGE_NEW] = "new",
		[CHANGE_GONE] = "gone",     [CHANGE_UNMEASURED] = "not measured",
	};

	return names[change];
}

static enum tier tier_of(enum wait_kind kind)
{
	switch (kind) {
	case KIND_CPU:
	case KIND_RUNQUEUE:
		return TIER_COMPUTING;
	case KIND_THROTTLED:
	case KIND_LOCK:
	case KIND_CONDITION:
	case KIND_CHANNEL:
	case KIND_DEADLOCK:
		return TIER_QUEUEING;
	default:
		return TIER_WAITING;
	}
}

static bool is_compared(const struct view *view, uint32_t event, const void *context)
{
	const struct diff_options *options = context;

	if (options->kind == PROFILE_REQUEST)
		return false;
	return options->kind == PROFILE_WALL ||
	       profile_kind_covers(options->kind, &view->capture->events.items[event]);
}

static struct error *side_init(struct diff_side *side, const struct view *view, const char *name,
			       const struct diff_options *options)
{
	side->view = view;
	side->length_ns = view->until_ns - view->since_ns;
	if (!side->length_ns)
		return error_hint(error_new("the %s capture has no time to compare", name),
				  "record for longer, or widen --since and --until");
	side->findings = findings_create(view, is_compared, options);
	return NULL;
}

bool diff_has_requests(const struct diff *diff)
{
	return diff->sides[BEFORE].traffic || diff->sides[AFTER].traffic;
}

static void compare_requests(struct diff *diff)
{
	const struct comparing comparing = {
		.sides = diff->sides,
		.builds = &diff->builds,
		.noise = &diff->noise,
		.floor_ns = diff->options->has_noise_floor ? diff->noise.floor_ns : NOISE_MIN_NS,
	};

	diff_requests_init(&diff->requests, &comparing);
	diff->services = diff_services_create(&comparing);
	diff->work_ratio = 1;
	if (diff_service_is_judged(&diff->requests))
		diff->work_ratio =
			fmax(1, (double)diff_service_count(&diff->requests, AFTER) /
					(double)diff_service_count(&diff->requests, BEFORE) /
					diff->noise.scale[BEFORE]);
}

bool diff_is_more_work(const struct diff *diff, const struct comparison *time)
{
	double work_ns = diff->work_ratio * time->ns[BEFORE];

	if (!comparison_changed(time) || comparison_delta_ns(time) < 0 || diff->work_ratio <= 1)
		return false;
	/* The workers that a fix adds also wait in places where nobody did before. */
	if (diff->requests.mean.change == CHANGE_SHRANK && diff->work_ratio > MUCH_MORE_WORK)
		return true;
	return time->ns[AFTER] <= work_ns + time->noise_ns;
}

static void set_up_noise(struct diff *diff)
{
	const struct diff_options *options = diff->options;
	double length_ns = (double)diff->sides[AFTER].length_ns;
	struct noise_model *noise = &diff->noise;

	*noise = (struct noise_model){
		.scale = { 1, 1 },
		.floor_ns = options->has_noise_floor ? (double)options->noise_floor_ns
						     : fmax(NOISE_MIN_NS, NOISE_SHARE * length_ns),
		.figure_count = DIFF_STATE_COUNT + ARRAY_SIZE(request_percentiles),
		.whole_runs = options->unscaled ||
			      (!options->scaled && diff->sides[BEFORE].coverage.is_whole_run &&
			       diff->sides[AFTER].coverage.is_whole_run),
	};
	if (!noise->whole_runs)
		noise->scale[BEFORE] = length_ns / (double)diff->sides[BEFORE].length_ns;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		noise->slice_ns[side] = (double)diff->sides[side].length_ns / SLICE_COUNT;
		vec_for_each(loss, &diff->sides[side].view->capture->losses)
			noise->lost_ns[side] += noise->scale[side] * (double)loss->lost_ns;
		/* A finding below the floor cannot be called a change, so it risks nothing. */
		vec_for_each(finding, &diff->sides[side].findings->ranked)
			noise->figure_count +=
				noise->scale[side] * (double)finding->total_ns > noise->floor_ns;
	}
}

/* The times are the ledger's, which is exact. The events show how they spread. */
static void sum_states(struct diff *diff, enum side side,
		       struct series series[DIFF_STATE_COUNT][SIDE_COUNT])
{
	const struct view *view = diff->sides[side].view;
	const bool *left_out = diff->sides[!side].coverage.lacks_thread;
	_cleanup_(summary_deinit) struct summary summary;
	struct time_split sum = {};

	summary_init(&summary, view);
	for (uint32_t thread = 1; thread < view->capture->threads.count; thread++)
		if (!left_out[thread])
			time_split_add(&sum, &summary.threads[thread]);
	sum.state_ns[STATE_BLOCKED] -= sum.idle_ns;
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		const struct capture_event *event = &view->capture->events.items[id];
		size_t state = view->events[id].idle ? DIFF_STATE_IDLE : event->state;

		if (view->selected[event->thread] && !left_out[event->thread] &&
		    !(event->flags & EVENT_TASK))
			series_add_event(&series[state][side], view, id);
	}
	for (size_t state = 0; state < DIFF_STATE_COUNT; state++) {
		bool idle = state == DIFF_STATE_IDLE;
		double ns = (double)(idle ? sum.idle_ns : sum.state_ns[state]);

		diff->states[state].ns[side] = diff->noise.scale[side] * ns;
		diff->states[state].unmeasured[side] = !diff->sides[side].coverage.has_threads;
		series[state][side].runnable_ns = state == STATE_RUNNABLE ? ns : 0;
		series[state][side].drift_ns = state_drift(idle ? STATE_BLOCKED : state) * ns;
	}
}

static void compare_states(struct diff *diff)
{
	struct series series[DIFF_STATE_COUNT][SIDE_COUNT] = {};

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double active_ns = 0;

		sum_states(diff, side, series);
		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			active_ns += diff->states[state].ns[side];
		diff->noise.active_ns = fmax(diff->noise.active_ns, active_ns);
	}

	struct noise_model of_ledger = diff->noise;

	/* The ledger loses nothing. */
	of_ledger.lost_ns[BEFORE] = of_ledger.lost_ns[AFTER] = 0;
	for (size_t state = 0; state < DIFF_STATE_COUNT; state++)
		compare_time(&of_ledger, series[state], &diff->states[state]);
}

static void mark_more_work(struct diff *diff)
{
	for (size_t state = 0; state < DIFF_STATE_COUNT; state++)
		diff->states[state].more_work = diff_is_more_work(diff, &diff->states[state]);
	vec_for_each(row, &diff->rows)
		row->time.more_work = diff_is_more_work(diff, &row->time);
	diff->total.more_work = diff_is_more_work(diff, &diff->total);
}

/* A row while it is being summed. */
struct row_sums {
	struct diff_row row;
	struct series series[SIDE_COUNT];
	double unmatched_ns[SIDE_COUNT]; /* of what the other side could not have seen */
};

/* `leaders` is by the index of this side's findings. */
static void add_side(struct diff *diff, enum side side, const uint32_t *leaders,
		     struct row_sums *sums)
{
	const struct view *view = diff->sides[side].view;
	const struct findings *findings = diff->sides[side].findings;
	struct diff_side *other = &diff->sides[!side];

	vec_for_each(finding, &findings->ranked) {
		struct diff_row *row = &sums[leaders[finding - findings->ranked.items]].row;

		if (!row->heaviest[side] || finding->total_ns > row->heaviest[side]->total_ns)
			row->heaviest[side] = finding;
	}
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		if (!findings->of_event[id])
			continue;

		struct row_sums *own = &sums[leaders[findings->of_event[id] - 1]];
		enum gap gap = coverage_gap(&other->coverage, &view->capture->events.items[id]);
		double ns = (double)view_weight_ns(view, id);

		other->gaps[gap] = true;
		*(gap ? &own->unmatched_ns[side] : &own->row.time.ns[side]) += ns;
		if (!gap)
			series_add_event(&own->series[side], view, id);
	}
}

static void finish_row(const struct diff *diff, struct row_sums *sums)
{
	struct comparison *time = &sums->row.time;
	bool nothing_to_compare = time->ns[BEFORE] + time->ns[AFTER] == 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (nothing_to_compare && sums->unmatched_ns[side] > 0) {
			time->ns[side] = sums->unmatched_ns[side];
			time->unmeasured[!side] = true;
		}
		time->ns[side] *= diff->noise.scale[side];
	}
	compare_time(&diff->noise, sums->series, time);
	sums->row.wait_length = compare_wait_length(&diff->noise, sums->series);
}

/* Whether the side could have seen any of the time that --kind asks for. */
static bool measures_kind(const struct diff *diff, enum side side)
{
	const struct capture_event example = {
		.state = diff->options->kind == PROFILE_CPU ? STATE_RUNNING : STATE_BLOCKED,
		.flags = diff->options->kind == PROFILE_TASK ? EVENT_TASK : 0,
	};

	if (diff->options->kind == PROFILE_REQUEST)
		return !diff->requests.mean.unmeasured[side];
	return !coverage_gap(&diff->sides[side].coverage, &example);
}

static void build_rows(struct diff *diff)
{
	size_t first_after = diff->sides[BEFORE].findings->ranked.count;
	size_t count = first_after + diff->sides[AFTER].findings->ranked.count;
	_cleanup_free_ uint32_t *leaders = diff_match(diff->sides, &diff->builds);
	_cleanup_free_ struct row_sums *sums = xcalloc(count + 1, sizeof(*sums));
	struct series total[SIDE_COUNT] = {};

	add_side(diff, BEFORE, leaders, sums);
	add_side(diff, AFTER, leaders + first_after, sums);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		diff->total.unmeasured[side] = !measures_kind(diff, side);
	for (size_t i = 0; i < count; i++) {
		const struct diff_row *row = &sums[i].row;

		if (leaders[i] != i)
			continue;
		finish_row(diff, &sums[i]);
		vec_push(&diff->rows, *row);
		for (enum side side = 0; side < SIDE_COUNT; side++) {
			if (diff_row_finding(row)->idle ||
			    row->time.unmeasured[!side] != diff->total.unmeasured[!side])
				continue;
			diff->total.ns[side] += row->time.ns[side];
			series_add(&total[side], &sums[i].series[side]);
		}
	}
	compare_time(&diff->noise, total, &diff->total);
}

static bool grew_too_much(const struct diff *diff, const struct comparison *time)
{
	return comparison_changed(time) && !time->more_work &&
	       comparison_delta_ns(time) >
		       time->ns[BEFORE] * diff->options->fail_above_percent / 100;
}

static void gate_requests(struct diff *diff, struct diff_service *service)
{
	struct comparison *figures[] = { &service->mean, &service->percentiles[DIFF_P99] };
	enum profile_kind kind = diff->options->kind;

	/* A latency holds all kinds of time, and these ask to watch only some. */
	if (diff->sides[AFTER].view->filters.count ||
	    (kind != PROFILE_WALL && kind != PROFILE_REQUEST))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		figures[i]->fails = grew_too_much(diff, figures[i]);
		diff->failures += figures[i]->fails;
	}
}

/* Growth that only takes up time which a higher tier gave back is the mark of a fix. */
static void apply_gate(struct diff *diff)
{
	double freed_above_ns[TIER_COUNT] = {};

	vec_for_each(row, &diff->rows) {
		const struct finding *finding = diff_row_finding(row);

		if (finding->idle || row->time.change == CHANGE_UNMEASURED)
			continue;
		for (enum tier below = 0; below < tier_of(finding->kind); below++)
			freed_above_ns[below] -= comparison_delta_ns(&row->time);
	}
	vec_for_each(row, &diff->rows) {
		const struct finding *finding = diff_row_finding(row);
		struct comparison rest = row->time;

		rest.ns[AFTER] -= fmax(0, freed_above_ns[tier_of(finding->kind)]);
		row->time.fails = !finding->idle && grew_too_much(diff, &rest) &&
				  comparison_delta_ns(&rest) > rest.noise_ns;
		diff->failures += row->time.fails;
	}
	gate_requests(diff, &diff->requests);
	vec_for_each(service, &diff->services)
		gate_requests(diff, service);
	/* A gate that compared nothing must not pass. */
	diff->total.fails =
		diff->total.change == CHANGE_UNMEASURED || grew_too_much(diff, &diff->total);
	diff->failures += diff->total.fails;
}

static int largest_change_first(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	if (!diff_row_is_notable(a) && !diff_row_is_notable(b))
		return COMPARE(b->time.ns[AFTER], a->time.ns[AFTER]);
	return COMPARE(diff_row_changed(b), diff_row_changed(a)) ?:
	       COMPARE(diff_row_is_notable(b), diff_row_is_notable(a)) ?:
	       COMPARE(fabs(comparison_delta_ns(&b->time)), fabs(comparison_delta_ns(&a->time)));
}

struct error *diff_create(const struct view *before, const struct view *after,
			  const struct diff_options *options, struct diff **out)
{
	_cleanup_(diff_destroyp) struct diff *diff = xcalloc(1, sizeof(*diff));
	struct diff_side *sides = diff->sides;

	diff->options = options;
	TRY(side_init(&sides[BEFORE], before, "first", options));
	TRY(side_init(&sides[AFTER], after, "second", options));
	coverage_init(&sides[BEFORE].coverage, before, after);
	coverage_init(&sides[AFTER].coverage, after, before);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (requests_were_traced(sides[side].view->capture) &&
		    sides[side].coverage.has_threads)
			sides[side].traffic = traffic_create(sides[side].view);
	if (options->kind == PROFILE_REQUEST && !diff_has_requests(diff))
		return error_hint(error_new("--kind request: neither capture has requests"),
				  "record a server that listens on a socket, or add --request");
	set_up_noise(diff);
	same_builds_init(&diff->builds, before->capture, after->capture);
	compare_states(diff);
	compare_requests(diff);
	build_rows(diff);
	mark_more_work(diff);
	if (options->has_gate)
		apply_gate(diff);
	vec_sort(&diff->rows, largest_change_first);
	*out = take_ptr(&diff);
	return NULL;
}

void diff_destroy(struct diff *diff)
{
	diff_service_deinit(&diff->requests);
	vec_for_each(service, &diff->services)
		diff_service_deinit(service);
	vec_deinit(&diff->services);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		findings_destroyp(&diff->sides[side].findings);
		traffic_destroyp(&diff->sides[side].traffic);
		coverage_deinit(&diff->sides[side].coverage);
	}
	same_builds_deinit(&diff->builds);
	vec_deinit(&diff->rows);
	free(diff);
}
