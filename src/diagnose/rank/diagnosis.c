#include "diagnose/rank/diagnosis.h"

#include <sys/param.h>

#include "diagnose/command/rank.h"
#include "diagnose/measure.h"

enum {
	/* So few requests, in so small a part of the window, are health checks beside other work.
	 */
	FEW_REQUESTS = 10,
	FEW_DIVISOR = 100,
	TRIFLE_DIVISOR = 100, /* of a request */
};

struct merger {
	const struct view *view;
	struct findings *findings;
	const cause_vec *causes;
	uint32_t *cause_of_event, *cause_of_finding; /* by id, and by number: 1 + a cause's index */
	uint32_t *place_of_cause, *place_of_finding; /* by number: the number in the new rank */
	VEC(struct finding) ranked;
};

static void merger_deinit(struct merger *merger)
{
	free(merger->cause_of_event);
	free(merger->cause_of_finding);
	free(merger->place_of_cause);
	free(merger->place_of_finding);
}

static void losses_destroy(struct request_losses *losses)
{
	service_report_deinit(&losses->report);
	if (!losses->borrows_traffic)
		traffic_destroy(losses->traffic);
	free(losses);
}

/* NULL if no requests speak for the target. */
static struct request_losses *losses_create(const struct view *view, struct traffic *borrowed,
					    uint32_t service)
{
	if (!requests_were_traced(view->capture))
		return NULL;

	struct request_losses *losses = xcalloc(1, sizeof(*losses));
	const struct request_group *all = &losses->report.all;

	losses->borrows_traffic = borrowed;
	losses->traffic = borrowed ?: traffic_create(view);
	service_losses_init(&losses->report, losses->traffic,
			    service ? (struct request_scope){ .service = service }
				    : traffic_main_scope(losses->traffic));
	if (all->count && (losses->report.scope.probed || all->count >= FEW_REQUESTS ||
			   all->total_ns >= (view->until_ns - view->since_ns) / FEW_DIVISOR))
		return losses;
	losses_destroy(losses);
	return NULL;
}

/* A cause that has some of a finding's waits. */
struct claim {
	uint32_t finding, cause;
	uint64_t until_ns; /* the request_ns of that finding's claims, up to this one */
};

DEFINE_ORDER_THEN(compare_claims, struct claim, finding, cause)

/* Of a long capture few waits are claimed, so the rest go by what the causes add to a request. */
static void claim_in_proportion(struct merger *merger)
{
	const uint32_t *of_event = merger->findings->of_event;
	size_t count = merger->view->capture->events.count;
	_cleanup_(map_deinit) struct map seen = {};
	_cleanup_vec_ VEC(struct claim) claims = {};

	for (uint32_t id = 1; id < count; id++) {
		uint32_t cause = merger->cause_of_event[id];

		if (cause && !map_insert(&seen, map_pair(of_event[id], cause))->value++)
			vec_push(&claims, { of_event[id], cause,
					    1 + merger->causes->items[cause - 1].request_ns });
	}
	vec_sort(&claims, compare_claims);
	vec_for_each(claim, &claims)
		if (claim > claims.items && claim[-1].finding == claim->finding)
			claim->until_ns += claim[-1].until_ns;
	for (uint32_t id = 1; id < count; id++) {
		size_t end = vec_upper_bound(&claims, finding, of_event[id]);

		if (merger->cause_of_event[id] || !end ||
		    claims.items[end - 1].finding != of_event[id])
			continue;

		uint64_t drawn_ns = hash_number(id) % claims.items[end - 1].until_ns;
		size_t at = vec_upper_bound(&claims, finding, of_event[id] - 1);

		while (claims.items[at].until_ns <= drawn_ns)
			at++;
		merger->cause_of_event[id] = claims.items[at].cause;
	}
}

/* Only some requests are sampled, so a cause also takes the waits that are grouped with its own. */
static void claim_events(struct merger *merger)
{
	const uint32_t *of_event = merger->findings->of_event;

	for (uint32_t number = merger->causes->count; number; number--) {
		const struct cause *cause = &merger->causes->items[number - 1];

		vec_for_each(id, &cause->events) {
			if (!of_event[*id] || merger->view->events[*id].idle)
				continue;
			merger->cause_of_event[*id] = number;
			merger->cause_of_finding[of_event[*id]] = number;
		}
	}
	if (merger->view->capture->slice_stride > 1)
		claim_in_proportion(merger);
	for (uint32_t id = 1; id < merger->view->capture->events.count; id++)
		if (!merger->cause_of_event[id])
			merger->cause_of_event[id] = merger->cause_of_finding[of_event[id]];
}

#define vec_clone(vec)                                                                         \
	((vec)->capacity = (vec)->count,                                                       \
	 (vec)->items = (vec)->count ? memcpy(xcalloc((vec)->count, vec_item_size(vec)),       \
					      (vec)->items, (vec)->count * vec_item_size(vec)) \
				     : NULL)

/* The words are the cause's, and the figures of thread time are those of all its events. */
static struct finding finding_of(const struct view *view, const struct cause *cause,
				 struct id_list events)
{
	struct finding finding = cause->finding, all = {};

	vec_clone(&finding.chain);
	vec_clone(&finding.branches);
	vec_clone(&finding.other_callers);
	finding.cause = cause;
	/* Its thread time is an idle wait's, and is counted there unless the cause matters. */
	if (!events.count && finding.severity < SEVERITY_MAJOR)
		finding.total_ns = finding.count = 0;
	if (!events.count)
		return finding;
	finding_measure(view, events, &all);
	vec_deinit(&finding.other_callers);
	vec_for_each(caller, &all.other_callers)
		if (model_function(view->model, caller->user_stack) != finding.function)
			vec_push(&finding.other_callers, *caller);
	finding.total_ns = all.total_ns;
	finding.resource_ns = all.resource_ns;
	finding.count = all.count;
	finding.p50_ns = all.p50_ns;
	finding.p99_ns = all.p99_ns;
	finding.max_ns = all.max_ns;
	finding.thread_count = all.thread_count;
	finding_deinit(&all);
	return finding;
}

static void add_causes(struct merger *merger, bool whole)
{
	const struct view *view = merger->view;
	_cleanup_(buckets_deinit) struct buckets events = {};
	uint64_t trifle_ns = merger->findings->requests->report.all.mean_ns / TRIFLE_DIVISOR;
	bool unfiltered = whole && view->filters.count <= view->ranged;

	buckets_fill(&events, merger->causes->count + 1, merger->cause_of_event,
		     view->capture->events.count);
	for (uint32_t number = 1; number <= merger->causes->count; number++) {
		const struct cause *cause = &merger->causes->items[number - 1];
		struct id_list own = buckets_get(&events, number);

		if (!own.count && (!unfiltered || cause->request_ns < trifle_ns))
			continue;
		vec_push(&merger->ranked, finding_of(view, cause, own));
		merger->place_of_cause[number] = merger->ranked.count;
	}
}

/* Requests that await something in the program may await tasks that queue, such as a pool's jobs.
 */
static bool may_be_awaited(const struct merger *merger, const struct finding *finding)
{
	vec_for_each(cause, merger->causes)
		if (cause->type == STEP_PARKED)
			return finding->task_count && finding->kind == KIND_CONDITION;
	return false;
}

static void add_others(struct merger *merger)
{
	size_t first = merger->ranked.count;

	for (uint32_t number = 1; number <= merger->findings->ranked.count; number++) {
		struct finding *finding = &merger->findings->ranked.items[number - 1];
		uint32_t cause = merger->cause_of_finding[number];

		if (cause) {
			merger->place_of_finding[number] = merger->place_of_cause[cause];
			finding_deinit(finding);
			continue;
		}
		/* Those threads will never serve a request again. */
		if (finding->kind != KIND_DEADLOCK && !may_be_awaited(merger, finding))
			finding->severity = MIN(finding->severity, SEVERITY_MINOR);
		vec_push(&merger->ranked, *finding);
		merger->place_of_finding[number] = merger->ranked.count;
	}
	for (size_t i = first; i < merger->ranked.count; i++)
		merger->ranked.items[i].cause_of =
			merger->place_of_finding[merger->ranked.items[i].cause_of];
}

/* Keeps the order within a severity. */
static void publish(struct merger *merger)
{
	struct findings *findings = merger->findings;
	_cleanup_free_ uint32_t *final = xcalloc(merger->ranked.count + 1, sizeof(*final));

	findings->ranked.count = 0;
	for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_IDLE; severity--)
		for (size_t i = 0; i < merger->ranked.count; i++) {
			if ((int)merger->ranked.items[i].severity != severity)
				continue;
			vec_push(&findings->ranked, merger->ranked.items[i]);
			final[i + 1] = findings->ranked.count;
		}
	vec_for_each(finding, &findings->ranked)
		finding->cause_of = final[finding->cause_of];
	for (uint32_t id = 1; id < merger->view->capture->events.count; id++) {
		uint32_t cause = merger->cause_of_event[id];

		findings->of_event[id] =
			final[cause ? merger->place_of_cause[cause]
				    : merger->place_of_finding[findings->of_event[id]]];
	}
	vec_deinit(&merger->ranked);
}

static void rank_by_requests(const struct view *view, struct findings *findings, bool whole)
{
	const cause_vec *causes = &findings->requests->report.all.causes;
	_cleanup_(merger_deinit) struct merger merger = {
		.view = view,
		.findings = findings,
		.causes = causes,
		.cause_of_event = xcalloc(view->capture->events.count, sizeof(uint32_t)),
		.cause_of_finding = xcalloc(findings->ranked.count + 1, sizeof(uint32_t)),
		.place_of_cause = xcalloc(causes->count + 1, sizeof(uint32_t)),
		.place_of_finding = xcalloc(findings->ranked.count + 1, sizeof(uint32_t)),
	};

	claim_events(&merger);
	add_causes(&merger, whole);
	add_others(&merger);
	publish(&merger);
}

struct findings *diagnosis_create(const struct view *view, event_filter *keep, const void *context,
				  bool whole)
{
	struct findings *findings = findings_create(view, keep, context);

	findings->requests = losses_create(view, NULL, 0);
	if (findings->requests)
		rank_by_requests(view, findings, whole);
	else
		rank_by_critical_path(view, findings, whole);
	return findings;
}

void diagnosis_rank_by_service(struct findings *findings, struct traffic *traffic, uint32_t service)
{
	findings->requests = losses_create(traffic->view, traffic, service);
	if (findings->requests)
		rank_by_requests(traffic->view, findings, true);
}

void diagnosis_destroy(struct findings *findings)
{
	if (findings->requests)
		losses_destroy(findings->requests);
	findings_destroy(findings);
}
