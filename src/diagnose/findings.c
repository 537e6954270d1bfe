#include "diagnose/findings.h"

#include <math.h>

#include "base/units.h"
#include "diagnose/advice.h"
#include "diagnose/chain.h"
#include "diagnose/grouping.h"
#include "diagnose/loop_queue.h"
#include "diagnose/measure.h"
#include "model/user_stack.h"

/* A second of work, or of a wait that may be harmless, does less harm than one of a known stall. */
#define CPU_HARM 0.5
#define UNSURE_HARM 0.25
/* Parts of the window. */
#define MAJOR_WAIT 0.05
#define MAJOR_CPU 0.5
#define PARKED_SHARE 0.75 /* of a thread's life */
#define BUSY_SHARE 0.8    /* likewise */
/* Shorter waits for a CPU are the cost of any wake-up, unless a whole CPU is lacking. */
#define NOTICED_QUEUE_NS (250 * NS_PER_US)
#define MAJOR_STALL_NS (250 * NS_PER_MS)

enum {
	MAX_CHAINS = 100,
};

struct candidate {
	struct finding finding;
	uint32_t group;
	double own_harm, harm;
	uint64_t explained_ns; /* other findings' time that it lay behind */
	uint64_t victim_ns;    /* the largest part of that */
	uint32_t victim;       /* whose that is, as a group */
	double victim_harm;
};

struct ranking {
	const struct view *view;
	struct findings *findings;
	struct buckets events; /* by group */
	VEC(struct candidate) candidates;
	uint32_t *place_of; /* by group: 1 + its index among the candidates */
	bool *parked;       /* by thread id: one idle wait took most of its life */
};

static void ranking_deinit(struct ranking *ranking)
{
	buckets_deinit(&ranking->events);
	vec_deinit(&ranking->candidates);
	free(ranking->place_of);
	free(ranking->parked);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "idle", "minor", "major", "critical" };

	return names[severity];
}

uint64_t least_major_wait_ns(const struct view *view)
{
	return (uint64_t)fmin(MAJOR_WAIT * (double)(view->until_ns - view->since_ns),
			      MAJOR_STALL_NS);
}

/* Work on a CPU holds nothing up while its thread has time to spare. */
static bool has_room_to_spare(const struct view *view, const struct finding *finding)
{
	const struct capture_thread *thread = &view->capture->threads.items[finding->thread];

	if (finding->kind == KIND_RUNQUEUE)
		return finding->total_ns / (finding->count ?: 1) < NOTICED_QUEUE_NS &&
		       finding->total_ns < view->until_ns - view->since_ns;
	return finding->kind == KIND_CPU && !finding->cause_of && !view->ranged &&
	       (double)thread->state_ns[STATE_BLOCKED] >
		       (1 - BUSY_SHARE) * (double)(thread->end_ns - thread->start_ns);
}

static enum severity severity_of(const struct view *view, const struct finding *finding)
{
	double needed = finding->kind == KIND_CPU ? MAJOR_CPU : MAJOR_WAIT;

	if (finding->idle)
		return SEVERITY_IDLE;
	if (finding->kind == KIND_DEADLOCK)
		return SEVERITY_CRITICAL;
	if (finding->reason == REASON_UNSURE || has_room_to_spare(view, finding))
		return SEVERITY_MINOR;
	if ((double)finding->total_ns >= needed * (double)(view->until_ns - view->since_ns))
		return SEVERITY_MAJOR;
	return finding->max_ns >= MAJOR_STALL_NS ? SEVERITY_MAJOR : SEVERITY_MINOR;
}

static double harm_of(const struct view *view, const struct finding *finding)
{
	double factor = finding->kind == KIND_CPU          ? CPU_HARM
			: finding->reason == REASON_UNSURE ? UNSURE_HARM
							   : 1;

	/* Tasks are cheap, so those that may be idle come in thousands. */
	if (finding->task_count && finding->reason == REASON_UNSURE)
		return factor * fmin((double)finding->total_ns,
				     MAJOR_WAIT * (double)(view->until_ns - view->since_ns));

	double window_ns = (double)(view->until_ns - view->since_ns),
	       ns = (double)finding->total_ns;

	/* A crowd that may be idle is no more alarming than one thread, but for breaking a tie. */
	if (finding->reason == REASON_UNSURE && ns > window_ns)
		ns = window_ns + log(ns);
	return factor * ns;
}

static bool is_major(const struct candidate *candidate)
{
	return candidate->finding.severity >= SEVERITY_MAJOR;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->finding.kind == KIND_DEADLOCK, a->finding.kind == KIND_DEADLOCK) ?:
	       COMPARE(a->finding.idle, b->finding.idle) ?: COMPARE(is_major(b), is_major(a)) ?: COMPARE(b->harm, a->harm) ?: COMPARE(a->group, b->group);
}

static void sort_candidates(struct ranking *ranking)
{
	vec_sort(&ranking->candidates, compare_candidates);
	for (uint32_t i = 0; i < ranking->candidates.count; i++)
		ranking->place_of[ranking->candidates.items[i].group] = i + 1;
}

static void follow_chain(struct ranking *ranking, struct candidate *victim)
{
	_cleanup_tally_ struct tally causes = {};

	chain_build(ranking->view, ranking->findings, &victim->finding,
		    buckets_get(&ranking->events, victim->group), &causes);
	map_for_each(entry, &causes.sums) {
		if (!entry->key || entry->key == victim->group || victim->finding.idle ||
		    victim->finding.reason == REASON_UNSURE)
			continue;

		struct candidate *cause =
			&ranking->candidates.items[ranking->place_of[entry->key] - 1];

		cause->explained_ns += entry->value;
		if (entry->value > cause->victim_ns) {
			cause->victim_ns = entry->value;
			cause->victim = victim->group;
			cause->victim_harm = victim->own_harm;
		}
	}
}

/*
 * A holder's sleep and the waits for its lock are one problem, which the lock's finding tells
 * whole. So a cause keeps the harm that no chain has told, or else follows at a distance.
 */
static void discount_causes(struct ranking *ranking)
{
	vec_for_each(cause, &ranking->candidates) {
		if (!cause->victim || !cause->finding.total_ns || cause->finding.idle)
			continue;

		double untold = 1 - (double)cause->explained_ns / (double)cause->finding.total_ns;

		cause->harm = fmax(untold * cause->own_harm,
				   fmin(cause->own_harm, cause->victim_harm) / 2);
	}
}

static void find_parked(struct ranking *ranking)
{
	const struct capture *capture = ranking->view->capture;

	ranking->parked = xcalloc(capture->threads.count, sizeof(*ranking->parked));
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		const struct capture_thread *thread = &capture->threads.items[event->thread];

		if (ranking->view->events[id].idle && !(event->flags & EVENT_TASK) &&
		    (double)event->duration_ns >
			    PARKED_SHARE * (double)(thread->end_ns - thread->start_ns))
			ranking->parked[event->thread] = true;
	}
}

/* Parked threads jostle as they start and stop. Returns the share left if they count as one. */
static double share_without_crowd(const struct ranking *ranking, const struct candidate *candidate)
{
	struct id_list events = buckets_get(&ranking->events, candidate->group);
	_cleanup_tally_ struct tally crowd = {};
	uint64_t crowd_ns = 0;

	if (candidate->finding.idle || candidate->finding.reason == REASON_UNSURE ||
	    candidate->finding.task_count)
		return 1;
	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event =
			&ranking->view->capture->events.items[events.ids[i]];
		uint64_t ns = view_weight_ns(ranking->view, events.ids[i]);

		if (!ranking->parked[event->thread] || event->request)
			continue;
		tally_add(&crowd, event->thread, ns);
		crowd_ns += ns;
	}
	return crowd_ns ? 1 - (double)(crowd_ns - crowd.best_sum) /
					  (double)candidate->finding.total_ns
			: 1;
}

/* Whether a thread waited for a CPU in the midst of taking or releasing a lock. */
static bool queued_in_lock(const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct preset_rule *rule = view->model->user[event->user_stack].kind;

	return view->model->events[id].kind == KIND_RUNQUEUE && event->call &&
	       (!rule || rule->kind == KIND_LOCK) &&
	       strcmp(view->capture->calls.items[event->call].name, "futex") == 0;
}

/* Each hand-over of a hot lock puts a thread on a run queue, and that harm is the lock's. */
static void charge_handovers(struct ranking *ranking)
{
	const struct view *view = ranking->view;
	_cleanup_(map_deinit) struct map locks = {}; /* a function: its heaviest lock */

	vec_for_each(candidate, &ranking->candidates) {
		if (candidate->finding.kind != KIND_LOCK ||
		    candidate->finding.reason != REASON_HARMFUL)
			continue;

		struct map_entry *entry =
			map_insert(&locks, (uintptr_t)candidate->finding.function);

		if (!entry->pointer || ((struct candidate *)entry->pointer)->harm < candidate->harm)
			entry->pointer = candidate;
	}
	for (uint32_t id = 1; locks.count && id < view->capture->events.count; id++) {
		const struct capture_event *event = &view->capture->events.items[id];
		uint32_t group = ranking->findings->of_event[id];

		if (!group || ranking->parked[event->thread] || !queued_in_lock(view, id))
			continue;

		struct candidate *queue = &ranking->candidates.items[group - 1];
		struct candidate *lock = map_pointer(
			&locks, (uintptr_t)model_function(view->model, event->user_stack));
		double ns = (double)view_weight_ns(view, id);

		if (!lock)
			continue;
		lock->harm = lock->own_harm += ns;
		queue->harm = queue->own_harm -= ns;
	}
}

static void rank(struct ranking *ranking, uint32_t group_count)
{
	ranking->place_of = xcalloc(group_count + 1, sizeof(*ranking->place_of));
	find_parked(ranking);

	_cleanup_free_ double *charges_ns =
		loop_queue_charges_ns(ranking->view, ranking->findings->of_event, group_count);

	for (uint32_t group = 1; group <= group_count; group++) {
		struct candidate *candidate = vec_add(&ranking->candidates);

		finding_measure(ranking->view, buckets_get(&ranking->events, group),
				&candidate->finding);
		candidate->finding.severity = severity_of(ranking->view, &candidate->finding);
		candidate->group = group;
		candidate->harm = candidate->own_harm =
			harm_of(ranking->view, &candidate->finding) *
				share_without_crowd(ranking, candidate) +
			charges_ns[group];
	}
	charge_handovers(ranking);
	sort_candidates(ranking);
	vec_for_each(candidate, &ranking->candidates)
		if (candidate - ranking->candidates.items < MAX_CHAINS ||
		    candidate->finding.kind == KIND_DEADLOCK)
			follow_chain(ranking, candidate);
	discount_causes(ranking);
	sort_candidates(ranking);
}

static void publish(struct ranking *ranking)
{
	struct findings *findings = ranking->findings;

	vec_for_each(candidate, &ranking->candidates) {
		struct finding *finding = &candidate->finding;
		uint32_t victim = ranking->place_of[candidate->victim];

		if (victim && victim <= findings->ranked.count &&
		    candidate->victim_ns >= finding->total_ns / 2 &&
		    candidate->victim_ns >= findings->ranked.items[victim - 1].total_ns / 4)
			finding->cause_of = victim;
		/* Work was seen to wait for it. */
		if (finding->cause_of && finding->reason == REASON_UNSURE)
			finding->reason = REASON_HARMFUL;
		finding->severity = severity_of(ranking->view, finding);
		finding->advice = advice_for(ranking->view, finding, &findings->arena);
		vec_push(&findings->ranked, *finding);
	}
	for (size_t id = 1; id < ranking->view->capture->events.count; id++)
		findings->of_event[id] = ranking->place_of[findings->of_event[id]];
}

struct findings *findings_create(const struct view *view, event_filter *keep, const void *context)
{
	size_t count = view->capture->events.count;
	struct findings *findings = xcalloc(1, sizeof(*findings));
	_cleanup_(ranking_deinit) struct ranking ranking = { .view = view, .findings = findings };

	findings->of_event = xcalloc(count, sizeof(*findings->of_event));
	for (uint32_t id = 1; id < count; id++) {
		if (view->events[id].verdict > VERDICT_IDLE || !keep(view, id, context))
			continue;
		findings->of_event[id] = view->events[id].verdict == VERDICT_SHOWN;
		if (view->events[id].idle && !is_of_task(view, id))
			findings->idle_ns += view_weight_ns(view, id);
	}

	uint32_t group_count = group_events(view, findings->of_event);

	buckets_fill(&ranking.events, group_count + 1, findings->of_event, count);
	rank(&ranking, group_count);
	publish(&ranking);
	return findings;
}

void findings_destroy(struct findings *findings)
{
	vec_for_each(finding, &findings->ranked)
		finding_deinit(finding);
	vec_deinit(&findings->ranked);
	arena_deinit(&findings->arena);
	free(findings->of_event);
	free(findings);
}

bool findings_are_healthy(const struct findings *findings)
{
	vec_for_each(finding, &findings->ranked)
		if (finding->severity >= SEVERITY_MAJOR)
			return false;
	return true;
}
