#include "diagnose/measure.h"

#include <math.h>

enum {
	MAX_OTHER_CALLERS = 3,
	OTHER_CALLER_DIVISOR = 20, /* one with a smaller part of the finding is left out */
};

struct length {
	uint64_t duration_ns;
	double waits; /* a sampled wait stands for several */
};

DEFINE_ORDER(compare_lengths, struct length, duration_ns)

static void measure_lengths(const struct view *view, struct id_list events, struct finding *finding)
{
	_cleanup_vec_ VEC(struct length) lengths = {};
	double waits = 0, seen = 0;

	vec_reserve(&lengths, events.count);
	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event = &view->capture->events.items[events.ids[i]];
		double stands_for =
			event->duration_ns
				? fmax(1, (double)event->weight_ns / (double)event->duration_ns)
				: 1 + event->left_out;

		vec_push(&lengths, { event->duration_ns, stands_for });
		waits += stands_for;
		finding->clipped_start += (event->flags & EVENT_CLIPPED_START) != 0;
		finding->clipped_end += (event->flags & EVENT_CLIPPED_END) != 0;
	}
	vec_sort(&lengths, compare_lengths);
	vec_for_each(length, &lengths) {
		if (seen < 0.5 * waits)
			finding->p50_ns = length->duration_ns;
		if (seen < 0.99 * waits)
			finding->p99_ns = length->duration_ns;
		finding->max_ns = length->duration_ns;
		seen += length->waits;
	}
	finding->count = llround(fmin(waits, 0x1p62));
}

/* One function: its time, and the heaviest of its stacks. */
struct caller {
	uint64_t total_ns, stack_ns;
	uint32_t stack;
};

static int compare_callers(const void *left, const void *right)
{
	const struct caller *a = left, *b = right;

	/* Time whose stack was lost says nothing of where to look. */
	return COMPARE(!a->stack, !b->stack) ?: COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->stack, b->stack);
}

static void choose_stack(const struct view *view, const struct tally *stacks,
			 struct finding *finding)
{
	_cleanup_(map_deinit) struct map numbers = {};
	_cleanup_vec_ VEC(struct caller) callers = {};

	vec_reserve(&callers, stacks->sums.count + 1);
	map_for_each(stack, &stacks->sums) {
		struct map_entry *number =
			map_insert(&numbers, (uintptr_t)model_function(view->model, stack->key));

		if (!number->value) {
			vec_push(&callers, { .stack = stack->key });
			number->value = callers.count;
		}

		struct caller *caller = &callers.items[number->value - 1];

		caller->total_ns += stack->value;
		if (stack->value > caller->stack_ns) {
			caller->stack_ns = stack->value;
			caller->stack = stack->key;
		}
	}
	vec_sort(&callers, compare_callers);
	vec_for_each(caller, &callers) {
		if (caller == callers.items)
			finding->user_stack = caller->stack;
		else if (caller->stack && finding->other_callers.count < MAX_OTHER_CALLERS &&
			 caller->total_ns >= finding->total_ns / OTHER_CALLER_DIVISOR)
			vec_push(&finding->other_callers, { caller->stack, caller->total_ns });
	}
	finding->function = model_function(view->model, finding->user_stack);
	finding->function_count = callers.count;
}

static void choose_example(const struct view *view, struct id_list events, struct finding *finding)
{
	const struct capture_event *rows = view->capture->events.items;
	_cleanup_tally_ struct tally places = {};

	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event = &rows[events.ids[i]];
		uint64_t place = map_pair(event->thread, event->kernel_stack);

		if (event->user_stack != finding->user_stack)
			continue;
		tally_add(&places, place, view_weight_ns(view, events.ids[i]));
		if (places.best == place)
			finding->event = events.ids[i];
	}
	finding->thread = rows[finding->event].thread;
	finding->kernel_stack = rows[finding->event].kernel_stack;
}

/* Samples can neither count short waits nor time them. */
static void measure_tasks(const struct view *view, struct id_list events, struct finding *finding)
{
	_cleanup_(map_deinit) struct map tasks = {};

	finding->count = 0;
	for (size_t i = 0; i < events.count; i++) {
		const struct capture_event *event = &view->capture->events.items[events.ids[i]];

		map_insert(&tasks, hash_number(event->task) ^ event->thread);
		finding->count += 1 + event->left_out;
	}
	finding->task_count = tasks.count;
	finding->p50_ns = finding->p99_ns = 0;
}

void finding_measure(const struct view *view, struct id_list events, struct finding *finding)
{
	_cleanup_tally_ struct tally stacks = {};
	_cleanup_tally_ struct tally threads = {};
	_cleanup_tally_ struct tally resources = {};
	_cleanup_tally_ struct tally reasons = {};
	const struct event_class *first = &view->model->events[events.ids[0]];

	for (size_t i = 0; i < events.count; i++) {
		uint32_t id = events.ids[i];
		uint64_t weight_ns = view_weight_ns(view, id);

		finding->total_ns += weight_ns;
		tally_add(&stacks, view->capture->events.items[id].user_stack, weight_ns);
		tally_add(&threads, view->capture->events.items[id].thread, weight_ns);
		tally_add(&reasons, view->events[id].reason, weight_ns);
		/* A wait for a CPU that nobody had is a finding of another sort. One that has not
		 * ended does not say who had it. */
		if (view->model->events[id].resource ||
		    (first->kind == KIND_RUNQUEUE &&
		     !(view->capture->events.items[id].flags & EVENT_CLIPPED_END)))
			tally_add(&resources, view->model->events[id].resource, weight_ns);
	}
	finding->kind = first->kind;
	finding->operation = first->kind == KIND_DEADLOCK ? OP_NONE : first->operation;
	finding->idle = view->events[events.ids[0]].idle;
	finding->reason = reasons.best;
	finding->thread_count = threads.sums.count;
	finding->resource_ns = resources.best_sum;
	finding->resource_count = resources.sums.count;
	finding->resource = resources.best ? intern_get(&view->model->words, resources.best) : "";
	measure_lengths(view, events, finding);
	choose_stack(view, &stacks, finding);
	choose_example(view, events, finding);
	if (is_of_task(view, finding->event))
		measure_tasks(view, events, finding);
}
