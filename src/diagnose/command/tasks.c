#include "diagnose/command/tasks.h"

#include "base/units.h"

/* Tasks are sampled, so the edges of their waits are only known to about this much. */
#define SLACK_NS (250 * NS_PER_MS)

enum {
	MAX_CANDIDATES = 256
};

struct ending {
	uint64_t time_ns;
	uint32_t event;
};

typedef VEC(struct ending) ending_vec;

static int earliest_first(const void *left, const void *right)
{
	const struct ending *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->event, b->event);
}

static uint32_t process_of(const struct capture *capture, uint32_t event)
{
	return capture->threads.items[capture->events.items[event].thread].process;
}

/* A task that waits for another task is not what wakes a thread. */
static bool awaits_outside(const struct event_class *class)
{
	return class->operation != OP_ACCEPT &&
	       (class->kind == KIND_SLEEP || class->kind == KIND_NETWORK ||
		class->kind == KIND_PIPE || class->kind == KIND_CHILD);
}

static bool covers(const struct capture *capture, uint32_t task, uint32_t wait)
{
	const struct capture_event *events = capture->events.items;
	uint64_t middle_ns = events[wait].start_ns + events[wait].duration_ns / 2;

	return task && process_of(capture, task) == process_of(capture, wait) &&
	       events[task].start_ns <= middle_ns + SLACK_NS / 2 &&
	       middle_ns <= event_end_ns(&events[task]) + SLACK_NS / 2;
}

/* The task's wait that ended nearest to the thread's, and in the same way; or 0. */
static uint32_t task_behind(const struct model *model, const ending_vec *tasks, uint32_t wait)
{
	const struct capture_event *event = &model->capture->events.items[wait];
	uint64_t end_ns = event_end_ns(event), best_ns = SLACK_NS;
	size_t place = vec_upper_bound(tasks, time_ns, end_ns);
	uint32_t best = 0;

	for (size_t i = place > MAX_CANDIDATES ? place - MAX_CANDIDATES : 0;
	     i < tasks->count && i < place + MAX_CANDIDATES; i++) {
		const struct ending *task = &tasks->items[i];
		uint64_t apart_ns = i < place ? end_ns - task->time_ns : task->time_ns - end_ns;

		if (apart_ns < best_ns && covers(model->capture, task->event, wait) &&
		    (model->events[task->event].kind == KIND_SLEEP) ==
			    (event->wake_source == WAKE_TIMER)) {
			best_ns = apart_ns;
			best = task->event;
		}
	}
	return best;
}

struct task_time charge_tasks(const struct model *model, uint64_t *event_ns)
{
	const struct capture *capture = model->capture;
	_cleanup_free_ bool *has_tasks = xcalloc(capture->processes.count, sizeof(*has_tasks));
	_cleanup_vec_ ending_vec tasks = {}, sleeps = {};
	struct task_time time = {};
	uint32_t task = 0;

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct ending ending = { event_end_ns(&capture->events.items[id]), id };
		bool of_task = capture->events.items[id].flags & EVENT_TASK;
		enum wait_kind kind = model->events[id].kind;

		has_tasks[process_of(capture, id)] |= of_task;
		if (of_task && awaits_outside(&model->events[id]))
			vec_push(&tasks, ending);
		else if (event_ns[id] && (kind == KIND_POLL || kind == KIND_CONDITION))
			vec_push(&sleeps, ending);
	}
	vec_sort(&tasks, earliest_first);
	vec_sort(&sleeps, earliest_first);
	/* While the path's task waits, those that wake the thread are other branches. */
	for (size_t i = sleeps.count; i--;) {
		uint32_t wait = sleeps.items[i].event;

		if (!has_tasks[process_of(capture, wait)])
			continue;
		task = covers(capture, task, wait) ? task : task_behind(model, &tasks, wait);
		*(task ? &time.moved_ns : &time.unexplained_ns) += event_ns[wait];
		if (task) {
			event_ns[task] += event_ns[wait];
			event_ns[wait] = 0;
		}
	}
	return time;
}
