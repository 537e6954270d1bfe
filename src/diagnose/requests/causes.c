#include "diagnose/requests/causes.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"
#include "diagnose/advice.h"
#include "diagnose/chain.h"
#include "diagnose/measure.h"
#include "diagnose/requests/branches.h"

/* A cause is major if it takes this part of a request, and is not too short for anyone to notice.
 */
#define MAJOR_SHARE 0.2
#define NOTICED_WAIT_NS NS_PER_MS
#define NOTICED_CALL_NS (4 * NS_PER_MS)
#define NOTICED_CPU_NS (10 * NS_PER_MS)
/* Half of that part will do for one that is so many times as long, as the second of two faults is.
 */
#define LONG_FACTOR 3
/* Likewise, for one that makes some requests stall. */
#define STALL_SHARE 0.4
#define LONG_STALL_SHARE 0.05
#define TRIFLE_SHARE 0.01

struct gathering {
	struct cause_context *context;
	const struct ledger *ledger;
	struct step_tree tree;
	struct buckets steps; /* by 1 + the cause's first index */
	uint64_t mean_ns;
};

static void gathering_deinit(struct gathering *gathering)
{
	step_tree_deinit(&gathering->tree);
	buckets_deinit(&gathering->steps);
}

/* Of the program's function that has most of the time. Time without a stack says nothing. */
static const struct step *heaviest_step(const struct gathering *gathering, struct id_list steps)
{
	const struct model *facts = gathering->context->view->model;
	const struct step *all = gathering->ledger->steps.items, *best = NULL;
	_cleanup_tally_ struct tally functions = {};

	for (size_t i = 0; i < steps.count; i++)
		if (all[steps.ids[i]].key.user_stack)
			tally_add(
				&functions,
				(uintptr_t)source_place_of(facts, all[steps.ids[i]].key.user_stack)
					.function,
				1 + (uint64_t)fmin(all[steps.ids[i]].ns, 0x1p52));
	for (size_t i = 0; i < steps.count; i++) {
		const struct step *step = &all[steps.ids[i]];

		if (functions.best &&
		    (!step->key.user_stack ||
		     (uintptr_t)source_place_of(facts, step->key.user_stack).function !=
			     functions.best))
			continue;
		if (!best || step->ns > best->ns)
			best = step;
	}
	return best;
}

/* Lists each event once, and returns the thread time that the segments cover. */
static uint64_t list_events(const struct gathering *gathering, struct id_list steps,
			    struct cause *cause)
{
	_cleanup_(map_deinit) struct map seen = {};
	uint64_t covered_ns = 0;

	for (size_t i = 0; i < steps.count; i++) {
		struct id_list own = buckets_get(&gathering->tree.segments, steps.ids[i]);

		for (size_t j = 0; j < own.count; j++) {
			const struct segment *segment =
				&gathering->ledger->segments.items[own.ids[j]];

			covered_ns += segment->to_ns - segment->from_ns;
			if (segment->event && !map_insert(&seen, segment->event)->value++)
				vec_push(&cause->events, segment->event);
		}
	}
	return (uint64_t)fmin((double)covered_ns * gathering->ledger->rows, 0x1p62);
}

/* Every server computes, takes turns on a CPU, and calls others. It need not wait for the rest. */
static uint64_t noticed_ns(const struct view *view, const struct finding *finding)
{
	enum wait_kind kind = finding->kind;
	double of_others = 0;

	vec_for_each(rival, &finding->branches)
		if (view->capture->threads.items[rival->link.thread].role != THREAD_TARGET)
			of_others += rival->share;
	if (kind == KIND_RUNQUEUE && of_others > 0.5)
		return NOTICED_CALL_NS;
	if (kind == KIND_CPU || kind == KIND_RUNQUEUE)
		return NOTICED_CPU_NS;
	return kind == KIND_NETWORK || kind == KIND_POLL ? NOTICED_CALL_NS : NOTICED_WAIT_NS;
}

/* A slow client has only itself to blame, unless others queue behind it. */
static uint64_t harm_ns(const struct cause *cause)
{
	if (cause->type == STEP_UNSEEN)
		return 0;
	return cause->type == STEP_CLIENT ? cause->queued_ns : cause->request_ns;
}

static enum severity severity_of(const struct view *view, const struct cause *cause,
				 uint64_t mean_ns)
{
	uint64_t ns = harm_ns(cause), least_ns = noticed_ns(view, &cause->finding);
	double share = ns >= LONG_FACTOR * least_ns ? MAJOR_SHARE / 2 : MAJOR_SHARE;

	if (cause->finding.kind == KIND_DEADLOCK)
		return SEVERITY_CRITICAL;
	return ns >= least_ns && (double)ns >= share * (double)mean_ns ? SEVERITY_MAJOR
								       : SEVERITY_MINOR;
}

static const char *advise(struct cause_context *context, const struct cause *cause)
{
	static const char *const texts[] = {
		[STEP_WORKER] = "add workers to the pool, or shorten what keeps them busy",
		[STEP_PARKED] = "find what the handler awaits: a timer, a queue or another task",
		[STEP_CLIENT] = "the client is slow: send it less, or let a proxy buffer for it",
		[STEP_TRANSIT] = "make fewer or smaller calls",
		[STEP_RETRANSMIT] = "segments were lost: check the route and the peer's backlog",
		[STEP_UNSEEN] = "record for longer, with the whole server in the target",
	};

	/* In a stripped InnoDB, a wait for a row looks like any wait on a condition. */
	if (cause->finding.kind == KIND_CONDITION &&
	    (cause->blocker.idle || cause->blocker.earlier_count))
		return "end the other connection's transaction sooner";
	return texts[cause->type]
		       ?: advice_for(context->view, &cause->finding, &context->findings.arena);
}

static void name_route(const struct gathering *gathering, const struct step *step,
		       struct cause *cause)
{
	const struct request_model *model = gathering->context->model;
	const struct capture *capture = model->facts->capture;
	const struct step *steps = gathering->ledger->steps.items;

	if (capture->socket_calls.items[model->calls.items[step->call].row].flags &
	    SOCKET_MULTIPLEXED)
		cause->finding.chain_gap =
			"calls share this connection, so an answer may be another request's";
	if (step->key.type == STEP_PEER && step->key.operation == OP_READ) {
		const struct capture_socket_call *call =
			&capture->socket_calls.items[model->calls.items[step->call].row];
		uint32_t waker = cause->finding.branches.count
					 ? cause->finding.branches.items[0].link.thread
					 : 0;

		if (!(call->flags & SOCKET_INTERNAL) &&
		    (!waker || capture->threads.items[waker].role != THREAD_TARGET))
			cause->peer_pid = capture_thread_process(capture, waker)->pid
						  ?: capture->resources.items[call->peer].peer_pid;
	}
	for (; step->key.parent; step = &steps[step->key.parent]) {
		if (steps[step->key.parent].key.type != STEP_CALL)
			continue;
		vec_add(&cause->via);
		memmove(cause->via.items + 1, cause->via.items,
			(cause->via.count - 1) * sizeof(char *));
		cause->via.items[0] = steps[step->key.parent].key.resource;
	}
}

static uint32_t longest_of(const struct capture *capture, struct id_list events)
{
	uint32_t best = 0;

	for (size_t i = 0; i < events.count; i++)
		if (capture->events.items[events.ids[i]].duration_ns >=
		    capture->events.items[best].duration_ns)
			best = events.ids[i];
	return best;
}

/* Who had the CPU, a deadlock's cycle and the holder of a task's lock are not in the ledger. */
static void find_other_chain(struct cause_context *context, struct finding *finding,
			     struct id_list events)
{
	_cleanup_tally_ struct tally unused = {};

	chain_build(context->view, &context->findings, finding, events, &unused);
}

static void describe(const struct gathering *gathering, struct id_list steps, struct cause *cause)
{
	struct cause_context *context = gathering->context;
	const struct view *view = context->view;
	const struct step *step = heaviest_step(gathering, steps);
	struct finding *finding = &cause->finding;
	uint64_t covered_ns = list_events(gathering, steps, cause);
	struct id_list events = { cause->events.items, cause->events.count };
	bool matters = (double)cause->request_ns >= TRIFLE_SHARE * (double)gathering->mean_ns;

	if (events.count)
		finding_measure(view, events, finding);
	else
		*finding = (struct finding){ .total_ns = covered_ns, .thread_count = 1 };
	cause->type = step->key.type;
	if (cause->type != STEP_THREAD)
		finding->resource_count = 1;
	finding->kind = step->key.kind;
	finding->operation = step->key.operation;
	finding->resource = step_resource(step);
	finding->thread = step->thread;
	finding->user_stack = step->key.user_stack;
	finding->kernel_stack = step->key.kernel_stack;
	finding->function = model_function(view->model, finding->user_stack);
	if (step->event)
		finding->event = step->event;
	finding->request_ns = cause->request_ns;
	finding->idle = false;
	finding->reason = REASON_HARMFUL;
	cause->place = source_place_of(view->model, finding->user_stack);
	branches_build(&gathering->tree, steps, finding);
	name_route(gathering, step, cause);
	if (events.count && matters && cause->type == STEP_THREAD) {
		if (!cause->finding.branches.count)
			find_other_chain(context, finding, events);
		cause->blocker = blocker_find(view, longest_of(view->capture, events));
	}
	finding->severity = severity_of(view, cause, gathering->mean_ns);
	finding->advice = advise(context, cause);
}

/* Rounds the running total and not each part, so that the parts add up. */
static void share_out(const struct gathering *gathering, cause_vec *causes)
{
	const struct ledger *ledger = gathering->ledger;
	double scale = (double)gathering->mean_ns / ledger->steps.items[0].ns, passed_ns = 0;
	uint64_t given_ns = 0;

	for (size_t i = 0; i < causes->count; i++) {
		struct id_list steps = buckets_get(&gathering->steps, i + 1);
		struct cause *cause = &causes->items[i];
		double queued_ns = 0;

		for (size_t j = 0; j < steps.count; j++) {
			const struct step *step = &ledger->steps.items[steps.ids[j]];

			passed_ns += scale * step->ns;
			queued_ns += step->queued ? scale * step->ns : 0;
		}

		uint64_t until_ns = i + 1 < causes->count ? (uint64_t)fmin(passed_ns + 0.5, 0x1p63)
							  : UINT64_MAX;

		cause->request_ns = MIN(until_ns, gathering->mean_ns) - given_ns;
		cause->queued_ns = MIN((uint64_t)fmin(queued_ns + 0.5, 0x1p63), cause->request_ns);
		given_ns += cause->request_ns;
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->finding.severity, a->finding.severity) ?: COMPARE(b->request_ns, a->request_ns) ?: COMPARE(a->finding.event, b->finding.event) ?: COMPARE(a->type, b->type);
}

/* Requests were counted, but none was sampled. */
static void add_unseen(cause_vec *causes, struct cause_context *context, uint64_t mean_ns)
{
	struct cause cause = { .finding = { .kind = KIND_OTHER,
					    .resource = "not seen",
					    .function = "",
					    .request_ns = mean_ns,
					    .severity = SEVERITY_MINOR },
			       .place.function = "",
			       .type = STEP_UNSEEN,
			       .request_ns = mean_ns };

	cause.finding.advice = advise(context, &cause);
	vec_push(causes, cause);
}

void causes_init(cause_vec *causes, struct cause_context *context, const struct ledger *ledger,
		 uint64_t mean_ns)
{
	_cleanup_(gathering_deinit) struct gathering gathering = { .context = context,
								   .ledger = ledger,
								   .mean_ns = mean_ns };
	_cleanup_free_ uint32_t *cause_of = xcalloc(ledger->steps.count, sizeof(*cause_of));
	_cleanup_(map_deinit) struct map numbers = {};

	*causes = (cause_vec){};
	for (uint32_t id = 1; id < ledger->steps.count; id++) {
		if (ledger->steps.items[id].cause != id)
			continue;

		struct map_entry *number =
			map_insert(&numbers, step_activity(context, &ledger->steps.items[id]));

		if (!number->value) {
			vec_push(causes, { .key = number->key });
			number->value = causes->count;
		}
		cause_of[id] = number->value;
	}
	step_tree_init(&gathering.tree, context, ledger);
	buckets_fill(&gathering.steps, causes->count + 1, cause_of, ledger->steps.count);
	share_out(&gathering, causes);
	for (size_t i = 0; i < causes->count; i++)
		describe(&gathering, buckets_get(&gathering.steps, i + 1), &causes->items[i]);
	if (!causes->count && mean_ns)
		add_unseen(causes, context, mean_ns);
	vec_sort(causes, largest_first);
}

/* On a shared machine a few requests always meet a short wait for a CPU. */
static bool is_stall(const struct cause *cause, double share_per_ns)
{
	uint64_t ns = harm_ns(cause);

	if (ns >= LONG_STALL_NS)
		return share_per_ns * (double)ns >= LONG_STALL_SHARE;
	return ns >= STALL_NS && cause->finding.kind != KIND_RUNQUEUE &&
	       share_per_ns * (double)ns >= STALL_SHARE;
}

void causes_weigh_stalls(cause_vec *causes, uint64_t mean_ns, const cause_vec *stalled,
			 double share)
{
	_cleanup_(map_deinit) struct map stalls = {};

	vec_for_each(cause, stalled)
		if (cause->finding.severity >= SEVERITY_MAJOR &&
		    is_stall(cause, share / (double)(mean_ns ?: 1)))
			map_insert(&stalls, cause->key)->pointer = (void *)cause;
	vec_for_each(cause, causes) {
		const struct cause *stall = map_pointer(&stalls, cause->key);

		if (!stall || cause->finding.severity >= SEVERITY_MAJOR)
			continue;
		cause->stall_ns = stall->request_ns;
		cause->finding.severity = SEVERITY_MAJOR;
		/* A program's time on a CPU is one cause, and most of it may be elsewhere. */
		cause->place = stall->place;
		cause->finding.function = stall->finding.function;
		cause->finding.user_stack = stall->finding.user_stack;
		cause->finding.kernel_stack = stall->finding.kernel_stack;
	}
	vec_sort(causes, largest_first);
}

void causes_deinit(cause_vec *causes)
{
	vec_for_each(cause, causes) {
		finding_deinit(&cause->finding);
		vec_deinit(&cause->events);
		vec_deinit(&cause->via);
	}
	vec_deinit(causes);
}
