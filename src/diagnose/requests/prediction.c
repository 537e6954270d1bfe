/*
 * The ledger splits a request into its own time and its waits in queues: for a worker, a lock, a
 * pool or a CPU. It also says what those ahead in each queue were doing, and so by how much a
 * removed cause shortens their turns. How a queue responds to that depends on how requests arrive.
 */
#include "diagnose/requests/prediction.h"

#include <math.h>

#include "diagnose/requests/arrivals.h"
#include "diagnose/requests/branches.h"

/* Parts of the mean request. */
#define PREDICTED_SHARE 0.05
#define QUEUE_SHARE 0.01 /* a smaller queue only loses the removed time */
#define UNKNOWN_SHARE 0.25
/* A wait that fewer requests have is a stall: those behind it wait, however idle the server is. */
#define RARE_SHARE 0.25
/* A queue that is empty for less of the time sets the pace. */
#define SATURATED 0.5
/* A limit is named if it takes back this part of the cause's time. */
#define NOTABLE_SHARE 0.1

enum {
	MIN_REQUESTS = 5
};

/* Times are for the mean request. */
struct queue {
	uint32_t step; /* its heaviest */
	double ns;
	double occupied;   /* the part of the time in which it was not empty */
	double service_ns; /* of a single server that would give the open arrivals this wait */
	bool opaque;       /* nothing shows what those ahead were doing */
	/* For the cause at hand. */
	double removed_ns, stalled_ns;
};

struct step_facts {
	uint64_t activity;
	uint32_t queue; /* 1 + the index of the one that it is, or lies behind; or 0 */
	bool removed;
};

struct predictor {
	struct cause_context *context;
	const struct ledger *ledger;
	struct step_facts *steps;
	struct map causes; /* by key */
	VEC(struct queue) queues;
	struct arrivals arrivals;
	double mean_ns, scale;  /* the latter turns the ledger's times into the mean request's */
	double self_inflicted;  /* the part of the waits for a CPU that the target itself had it */
	const char *program;    /* that reads the requests, */
	uint32_t serving_count; /* on so many threads */
};

static void predictor_deinit(struct predictor *predictor)
{
	free(predictor->steps);
	map_deinit(&predictor->causes);
	vec_deinit(&predictor->queues);
	arrivals_deinit(&predictor->arrivals);
}

static bool is_for_cpu(const struct step *step)
{
	return step->key.kind == KIND_RUNQUEUE || step->key.kind == KIND_THROTTLED;
}

static bool is_for_others(const struct step *step)
{
	return step->key.type == STEP_THREAD &&
	       (step->key.kind == KIND_LOCK || step->key.kind == KIND_CONDITION ||
		step->key.kind == KIND_CHANNEL);
}

/* A wait is a pool's, and not for a helper, if those who end it do what requests do themselves. */
static bool is_contended(const struct step *step, double like_ns)
{
	return is_for_others(step) &&
	       ((step->key.kind == KIND_LOCK && !may_be_semaphore(step->key.operation)) ||
		like_ns + step->own_ns > step->ns / 2);
}

/* The step that stands for the queue which begins at this one, or 0. */
static uint32_t head_of(const struct predictor *predictor, uint32_t id, double like_ns)
{
	const struct step *step = &predictor->ledger->steps.items[id];
	enum step_type type = step->key.type;

	if (type == STEP_QUEUE || type == STEP_WORKER || is_for_cpu(step))
		return id;
	if (step->queued && type != STEP_SHARED)
		return step->key.parent;
	return step->cause == id && is_contended(step, like_ns) ? id : 0;
}

static void find_queues(struct predictor *predictor)
{
	const struct ledger *ledger = predictor->ledger;
	_cleanup_free_ double *like_ns = xcalloc(ledger->steps.count, sizeof(*like_ns));
	_cleanup_(map_deinit) struct map numbers = {};

	for (uint32_t id = 1; id < ledger->steps.count; id++) {
		const struct step *step = &ledger->steps.items[id];

		predictor->steps[id].activity = step_activity(predictor->context, step);
		if (step->key.kind != KIND_CPU &&
		    map_find(&predictor->causes, predictor->steps[id].activity))
			like_ns[step->key.parent] += step->ns;
	}
	for (uint32_t id = 1; id < ledger->steps.count; id++) {
		const struct step *step = &ledger->steps.items[id];
		uint32_t head = head_of(predictor, id, like_ns[id]);

		predictor->steps[id].queue = predictor->steps[step->key.parent].queue;
		if (predictor->steps[id].queue || !head)
			continue;

		struct map_entry *number = map_insert(&numbers, predictor->steps[head].activity);

		if (!number->value) {
			vec_push(&predictor->queues, { .step = head });
			number->value = predictor->queues.count;
		}

		struct queue *queue = &predictor->queues.items[number->value - 1];

		predictor->steps[id].queue = number->value;
		queue->ns += predictor->scale * step->ns;
		if (ledger->steps.items[head].ns > ledger->steps.items[queue->step].ns)
			queue->step = head;
	}
}

struct stay {
	uint64_t from_ns, to_ns;
	uint32_t queue;
};

static int compare_stays(const void *left, const void *right)
{
	const struct stay *a = left, *b = right;

	return COMPARE(a->queue, b->queue) ?: COMPARE(a->from_ns, b->from_ns);
}

static void measure_queues(struct predictor *predictor)
{
	const struct ledger *ledger = predictor->ledger;
	const struct capture *capture = predictor->context->view->capture;
	_cleanup_vec_ VEC(struct stay) stays = {};
	double runnable_ns = 0, self_ns = 0;
	uint64_t until_ns = 0;

	vec_for_each(segment, &ledger->segments) {
		const struct step *step = &ledger->steps.items[segment->step];
		uint32_t queue = predictor->steps[segment->step].queue;
		uint32_t holder = capture->events.items[segment->event].holder;

		if (queue && !predictor->steps[step->key.parent].queue)
			vec_push(&stays, { segment->from_ns, segment->to_ns, queue });
		if (step->key.kind != KIND_RUNQUEUE)
			continue;
		runnable_ns += segment->ns;
		if (holder && capture->threads.items[holder].role == THREAD_TARGET)
			self_ns += segment->ns;
	}
	predictor->self_inflicted = self_ns / fmax(runnable_ns, 1);
	vec_sort(&stays, compare_stays);
	vec_for_each(stay, &stays) {
		if (stay == stays.items || stay[-1].queue != stay->queue ||
		    until_ns < stay->from_ns)
			until_ns = stay->from_ns;
		if (stay->to_ns <= until_ns)
			continue;
		predictor->queues.items[stay->queue - 1].occupied +=
			(double)(stay->to_ns - until_ns) / predictor->arrivals.span_ns;
		until_ns = stay->to_ns;
	}
	vec_for_each(queue, &predictor->queues) {
		const struct step *step = &ledger->steps.items[queue->step];

		queue->opaque = is_for_others(step) && step->own_ns > step->ns / 2;
		if (!predictor->arrivals.clients && !predictor->arrivals.sampled &&
		    queue->ns >= QUEUE_SHARE * predictor->mean_ns)
			queue->service_ns = arrivals_service_ns(&predictor->arrivals, queue->ns);
	}
}

static void count_servers(struct predictor *predictor, struct id_list requests)
{
	const struct request_model *model = predictor->context->model;
	_cleanup_tally_ struct tally threads = {};

	for (size_t i = 0; i < requests.count; i++)
		tally_add(&threads,
			  flow_thread(&model->flows,
				      model->requests.items[requests.ids[i]].reply_flow),
			  1);
	predictor->program = capture_thread_process(model->facts->capture, threads.best)->comm;
	/* A task may run on any thread. */
	predictor->serving_count =
		model->requests.items[*requests.ids].task ? UINT32_MAX : threads.sums.count;
}

static bool is_stall(const struct predictor *predictor, const struct step *step)
{
	const struct cause *cause =
		map_pointer(&predictor->causes, predictor->steps[step->cause].activity);
	const struct finding *finding = cause ? &cause->finding : NULL;

	return finding && finding->count && !finding->task_count && finding->kind != KIND_CPU &&
	       finding->kind != KIND_RUNQUEUE &&
	       (double)finding->count < RARE_SHARE * predictor->arrivals.count;
}

/* The mean request's time outside queues, once the cause is gone. */
struct remains {
	double own_ns;
	double cpu_ns, program_cpu_ns; /* parts of it */
	double removed_ns;             /* the cause's, in queues too */
};

/* A peer that is far away is so for a connect too, and a short wait for it may lack its stack. */
static bool goes_with(const struct step *step, const struct cause *cause)
{
	const struct finding *finding = &cause->finding;

	if (finding->kind != KIND_NETWORK || step->key.kind != KIND_NETWORK ||
	    step->key.type < STEP_THREAD || !*finding->resource ||
	    strcmp(step->key.resource, finding->resource) != 0)
		return false;
	return step->key.operation == OP_CONNECT ||
	       (step->key.type == cause->type && (!step->key.user_stack || !finding->user_stack));
}

/* A program cannot do without running, so of its time on a CPU only one function's is removed. */
static bool is_part_of(const struct predictor *predictor, uint32_t id, const struct cause *cause)
{
	const struct step *step = &predictor->ledger->steps.items[id];

	return predictor->steps[id].activity == cause->key &&
	       (step->key.kind != KIND_CPU ||
		!strcmp(model_function(predictor->context->view->model, step->key.user_stack),
			cause->finding.function));
}

/* Marks the cause's steps. Notes the stacks of its waits, and returns its part of all running. */
static double mark_cause(struct predictor *predictor, const struct cause *cause, struct map *stacks)
{
	double cpu_ns = 0, removed_cpu_ns = 0;

	for (uint32_t id = 1; id < predictor->ledger->steps.count; id++) {
		const struct step *step = &predictor->ledger->steps.items[id];
		struct step_facts *facts = &predictor->steps[id];
		bool own = is_part_of(predictor, id, cause) || goes_with(step, cause);

		facts->removed = own || predictor->steps[step->key.parent].removed;
		if (own && step->key.user_stack)
			map_insert(stacks, step->key.user_stack);
	}
	for (uint32_t id = 1; id < predictor->ledger->steps.count; id++) {
		const struct step *step = &predictor->ledger->steps.items[id];
		struct step_facts *facts = &predictor->steps[id];

		if (step->key.kind != KIND_CPU)
			continue;
		/* So goes the kernel's work in the same call or fault. */
		facts->removed |= map_find(stacks, step->key.user_stack) != NULL;
		if (facts->queue)
			continue;
		cpu_ns += step->own_ns;
		removed_cpu_ns += facts->removed ? step->own_ns : 0;
	}
	return removed_cpu_ns / fmax(cpu_ns, 1);
}

static struct remains remove_cause(struct predictor *predictor, const struct cause *cause)
{
	_cleanup_(map_deinit) struct map stacks = {};
	double cpu_share = mark_cause(predictor, cause, &stacks);
	struct remains left = {};

	vec_for_each(queue, &predictor->queues)
		queue->removed_ns = queue->stalled_ns = 0;
	for (uint32_t id = 1; id < predictor->ledger->steps.count; id++) {
		const struct step *step = &predictor->ledger->steps.items[id];
		const struct step_facts *facts = &predictor->steps[id];
		double ns = predictor->scale * step->own_ns, share = facts->removed;

		/* The wait for a CPU after a wake-up goes with the wait, and others with the work.
		 */
		if (is_for_cpu(step) && !facts->removed)
			share = step->key.kind == KIND_RUNQUEUE &&
						map_find(&stacks, step->key.user_stack)
					? 1
					: cpu_share;
		left.removed_ns += facts->removed ? ns : 0;
		if (facts->queue) {
			struct queue *queue = &predictor->queues.items[facts->queue - 1];

			queue->removed_ns += share * ns;
			queue->stalled_ns += is_stall(predictor, step) ? (1 - share) * ns : 0;
		} else if (!facts->removed) {
			double cpu_ns = step->key.kind == KIND_CPU ? ns : 0;

			left.own_ns += ns;
			left.cpu_ns += cpu_ns;
			left.program_cpu_ns += step->key.program == predictor->program ? cpu_ns : 0;
		}
	}
	return left;
}

static double removed_share(const struct queue *queue)
{
	return fmin(queue->removed_ns / fmax(queue->ns, 1), 1);
}

static double wait_left_ns(const struct predictor *predictor, const struct queue *queue)
{
	const struct arrivals *arrivals = &predictor->arrivals;
	double regular_ns = fmax(queue->ns - queue->removed_ns - queue->stalled_ns, 0);
	double share = queue->removed_ns / fmax(queue->removed_ns + regular_ns, 1);

	/* Clients that pause between requests no longer keep a faster server busy. */
	if (arrivals->clients && queue->occupied > SATURATED)
		regular_ns = fmax(regular_ns - share * arrivals->think_ns, 0);
	else if (queue->service_ns > 0)
		regular_ns = fmin(regular_ns,
				  arrivals_wait_ns(arrivals, queue->service_ns * (1 - share)));
	return regular_ns + queue->stalled_ns;
}

struct estimate {
	double ns;
	const char *limit;
};

/* Clients that are answered sooner send more, until something takes `demand_ns` of each request. */
static void meet_bottleneck(const struct predictor *predictor, struct estimate *estimate,
			    double demand_ns, const char *limit)
{
	double ns = predictor->arrivals.clients * demand_ns - predictor->arrivals.think_ns;

	if (ns > estimate->ns)
		*estimate = (struct estimate){ ns, limit };
}

static const char *name_queue(const struct predictor *predictor, const struct queue *queue)
{
	const struct step *step = &predictor->ledger->steps.items[queue->step];
	struct arena *arena = &predictor->context->findings.arena;

	if (is_for_cpu(step))
		return step->key.kind == KIND_THROTTLED ? "the CPU quota" : "the CPUs";
	if (!is_for_others(step))
		return arena_printf(arena, "the workers of %s", step->key.program);
	return arena_printf(arena, "%s %s in %s", kind_name(step->key.kind), step_resource(step),
			    model_function(predictor->context->view->model, step->key.user_stack));
}

static void close_loop(const struct predictor *predictor, const struct cause *cause,
		       const struct remains *left, struct estimate *estimate)
{
	const struct arrivals *arrivals = &predictor->arrivals;
	double interval_ns = (predictor->mean_ns + arrivals->think_ns) / arrivals->clients;
	uint32_t cpus = predictor->context->view->capture->info.cpu_count ?: 1;

	vec_for_each(queue, &predictor->queues) {
		const struct step *step = &predictor->ledger->steps.items[queue->step];
		double occupied = fmin(queue->occupied, 1);
		/* A lock that is held for a part of the time has waiters for the square of that. */
		double busy = step->key.kind == KIND_LOCK ? sqrt(occupied) : occupied;

		if (queue->ns >= QUEUE_SHARE * predictor->mean_ns &&
		    step->key.kind != KIND_RUNQUEUE)
			meet_bottleneck(predictor, estimate,
					interval_ns * busy * (1 - removed_share(queue)),
					name_queue(predictor, queue));
	}
	meet_bottleneck(predictor, estimate, left->program_cpu_ns / predictor->serving_count,
			arena_printf(&predictor->context->findings.arena,
				     "the threads of %s, always running", predictor->program));
	if (cause->finding.kind != KIND_RUNQUEUE || predictor->self_inflicted < SATURATED)
		meet_bottleneck(predictor, estimate, left->cpu_ns / cpus, "the CPUs");
}

/* Whether a long wait may or may not go with the cause. */
static bool is_in_doubt(const struct predictor *predictor)
{
	vec_for_each(queue, &predictor->queues)
		if (queue->opaque &&
		    queue->ns - queue->removed_ns > UNKNOWN_SHARE * predictor->mean_ns)
			return true;
	return false;
}

static void predict(struct predictor *predictor, struct cause *cause)
{
	struct remains left = remove_cause(predictor, cause);
	struct estimate estimate = { .ns = left.own_ns };

	if (left.removed_ns < (double)cause->request_ns / 2 || is_in_doubt(predictor))
		return;
	vec_for_each(queue, &predictor->queues)
		estimate.ns += wait_left_ns(predictor, queue);
	if (predictor->arrivals.clients)
		close_loop(predictor, cause, &left, &estimate);
	estimate.ns = fmin(estimate.ns, predictor->mean_ns);
	if (predictor->mean_ns - estimate.ns > (1 - NOTABLE_SHARE) * left.removed_ns)
		estimate.limit = NULL;
	cause->finding.predicted =
		(struct prediction){ PREDICTED_MEAN, (uint64_t)estimate.ns, estimate.limit };
}

static bool can_be_removed(const struct cause *cause)
{
	return cause->type != STEP_UNSEEN && cause->finding.kind != KIND_DEADLOCK &&
	       (cause->finding.kind != KIND_CPU || *cause->finding.function);
}

/* How long one that is stuck would have taken is not known. */
static bool all_were_answered(const struct request_model *model, struct id_list requests)
{
	for (size_t i = 0; i < requests.count; i++)
		if (model->requests.items[requests.ids[i]].outcome != OUTCOME_ANSWERED)
			return false;
	return true;
}

void predict_causes(struct cause_context *context, const struct ledger *ledger,
		    struct id_list requests, cause_vec *causes)
{
	_cleanup_(predictor_deinit) struct predictor predictor = { .context = context,
								   .ledger = ledger };
	double unseen_ns = 0;

	vec_for_each(cause, causes) {
		map_insert(&predictor.causes, cause->key)->pointer = cause;
		predictor.mean_ns += (double)cause->request_ns;
		unseen_ns += cause->type == STEP_UNSEEN ? (double)cause->request_ns : 0;
	}
	if (requests.count < MIN_REQUESTS || !all_were_answered(context->model, requests) ||
	    !(ledger->steps.items[0].ns > 0) || unseen_ns >= UNKNOWN_SHARE * predictor.mean_ns)
		return;
	predictor.scale = predictor.mean_ns / ledger->steps.items[0].ns;
	predictor.steps = xcalloc(ledger->steps.count, sizeof(*predictor.steps));
	arrivals_init(&predictor.arrivals, context->model, requests);
	count_servers(&predictor, requests);
	find_queues(&predictor);
	measure_queues(&predictor);
	vec_for_each(cause, causes)
		if ((double)cause->request_ns >= PREDICTED_SHARE * predictor.mean_ns &&
		    can_be_removed(cause))
			predict(&predictor, cause);
}
