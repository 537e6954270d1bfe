/* Samples the tasks of runtimes within a budget of CPU time, and stores their waits as events. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "record/sources/runtime_state.h"

#define PERIOD_NS (10 * NS_PER_MS)
/* Most programs in some languages never have a task, and each waking takes a CPU from them. */
#define TASKLESS_PERIOD_NS (100 * NS_PER_MS)
/* The rings must not wait long. */
#define SLICE_NS (3 * NS_PER_MS)

struct allowance {
	uint64_t permille; /* of one CPU, for all processes together */
	uint64_t grace_ns; /* a window's first look reads every stack, and may take this on top */
};

static struct allowance allowance_of(const struct runtime_source *source)
{
	if (source->recorder->options.continuous)
		return (struct allowance){ 5, 50 * NS_PER_MS };
	return (struct allowance){ source->recorder->pace.headroom.busy ? 10 : 20,
				   250 * NS_PER_MS };
}

struct window_sink {
	struct task_sink sink;
	struct window *window;
	const struct tracee *tracee;
	uint32_t process;
};

static uint32_t add_resource(const struct window_sink *sink, const struct task_place *place)
{
	static const uint8_t types[] = {
		[TASK_AWAITS_LOCK] = RESOURCE_FUTEX, [TASK_AWAITS_CHANNEL] = RESOURCE_OTHER,
		[TASK_AWAITS_TCP] = RESOURCE_TCP,    [TASK_AWAITS_UDP] = RESOURCE_UDP,
		[TASK_AWAITS_UNIX] = RESOURCE_UNIX,
	};
	static const uint8_t ends[] = { [SOCKET_END_LISTENING] = RESOURCE_LISTENING,
					[SOCKET_END_ACCEPTED] = RESOURCE_ACCEPTED,
					[SOCKET_END_OUTBOUND] = RESOURCE_OUTBOUND };
	struct capture_resource row = { .type = types[place->type],
					.flags = ends[place->end],
					.name = place->name ?: place->local_name,
					.detail = place->type == TASK_AWAITS_UNIX
							  ? NULL
							  : place->local_name };
	char hex[24];

	if (place->type == TASK_AWAITS_UNKNOWN)
		return 0;
	if (place->address) {
		snprintf(hex, sizeof(hex), "0x%" PRIx64, place->address);
		row.process = sink->process;
		row.name = place->name ?: hex;
		/* A program may make a channel for each request, so those go by name alone. */
		row.address = place->type == TASK_AWAITS_LOCK ? place->address : 0;
		row.flags = place->type == TASK_AWAITS_LOCK && place->name ? RESOURCE_NAMED : 0;
	}
	return capture_intern(sink->window->writer, TABLE_RESOURCES, &row);
}

static struct task_place_ids number_place(const struct task_sink *base,
					  const struct task_place *place)
{
	const struct window_sink *sink = (const void *)base;

	return (struct task_place_ids){
		.stack = window_stack(sink->window, place->stack),
		.reason = capture_intern(sink->window->writer, TABLE_CALLS,
					 &(struct capture_call){ place->reason }),
		.resource = add_resource(sink, place),
	};
}

static void add_wait(const struct task_sink *base, const struct task_wait *wait)
{
	const struct window_sink *sink = (const void *)base;
	struct window *window = sink->window;
	uint64_t start_ns = MIN(wait->first_seen_ns, window->end_ns - 1);

	window_add_event(
		window,
		&(struct capture_event){
			.start_ns = start_ns - window->start_ns,
			.duration_ns = MAX(MIN(wait->last_seen_ns, window->end_ns), start_ns + 1) -
				       start_ns,
			.weight_ns = wait->weight_ns,
			.task = wait->task,
			.thread = sink->tracee->sampling.thread,
			.user_stack = wait->place.stack,
			.call = wait->place.reason,
			.resource = wait->place.resource,
			.state = wait->runnable ? STATE_RUNNABLE : STATE_BLOCKED,
			.flags = EVENT_TASK | (wait->clipped_start ? EVENT_CLIPPED_START : 0) |
				 (wait->clipped_end ? EVENT_CLIPPED_END : 0),
		});
}

static struct window_sink sink_for(const struct runtime_source *source, const struct tracee *tracee)
{
	struct window *window = source->recorder->window;
	const struct window_process *process =
		map_pointer(&window->processes, tracee->identity.process_key);

	return (struct window_sink){ { number_place, add_wait, tracee->sampling.since_ns },
				     window,
				     tracee,
				     process ? process->id : 0 };
}

static bool begin_sampling(const struct window *window, struct tracee *tracee)
{
	const struct window_thread *thread =
		map_pointer(&window->threads, tracee->identity.process_key)
			?: map_pointer(&window->threads, tracee->identity.key);

	if (thread)
		tracee->sampling = (struct task_sampling){
			.since_ns =
				MAX(MAX(window->start_ns, tracee->met_ns), thread->period.start_ns),
			.thread = thread->id,
		};
	return thread;
}

/* Returns whether it has looked at all of the tracee's tasks. */
static bool look(struct runtime_source *source, struct tracee *tracee, uint64_t deadline_ns)
{
	struct task_sampling *sampling = &tracee->sampling;
	size_t count = 0;

	if (!sampling->since_ns && !begin_sampling(source->recorder->window, tracee))
		return true;

	struct window_sink sink = sink_for(source, tracee);

	if (tracee->runtime->look_at_tasks(tracee->state, &sink.sink, deadline_ns, &count) ==
	    LOOK_PAUSED)
		return false;
	if (count)
		sampling->looked_ns = clock_ns(CLOCK_MONOTONIC);
	sampling->rounds++;
	sampling->most_tasks = MAX(sampling->most_tasks, count);
	return true;
}

static uint64_t period_ns(const struct runtime_source *source)
{
	vec_for_each(tracee, &source->sampled)
		if ((*tracee)->sampling.most_tasks || !(*tracee)->sampling.rounds)
			return PERIOD_NS;
	return TASKLESS_PERIOD_NS;
}

void tasks_reset_budget(struct runtime_source *source)
{
	source->budget = (struct task_budget){ .grace_ns = allowance_of(source).grace_ns };
}

void tasks_poll(struct runtime_source *source)
{
	struct task_budget *budget = &source->budget;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!source->sampled.count || now_ns < budget->due_ns ||
	    now_ns >= source->recorder->window->end_ns)
		return;

	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t deadline_ns = MIN(now_ns + SLICE_NS, source->recorder->window->end_ns);
	bool first_looks = true;

	while (budget->turn < source->sampled.count) {
		struct tracee *tracee = source->sampled.items[budget->turn];

		first_looks &= !tracee->sampling.rounds;
		if (!look(source, tracee, deadline_ns))
			break;
		budget->turn++;
		if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			break;
	}

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	uint64_t excused_ns = first_looks ? MIN(cost_ns, budget->grace_ns) : 0;
	uint64_t pause_ns = (cost_ns - excused_ns) * 1000 / allowance_of(source).permille;

	budget->grace_ns -= excused_ns;
	if (budget->turn >= source->sampled.count) {
		budget->turn = 0;
		pause_ns = MAX(pause_ns, period_ns(source));
	}
	/* An uneven pace cannot fall in step with the program's timers. */
	budget->due_ns = now_ns + pause_ns * (768 + hash_number(now_ns) % 512) / 1024;
}

static void explain_pace(const struct runtime_source *source, const struct tracee *tracee,
			 uint64_t length_ns)
{
	const struct task_sampling *sampling = &tracee->sampling;
	struct window *window = source->recorder->window;
	double percent = (double)allowance_of(source).permille / 10;

	if (!sampling->rounds)
		window_add_note(window,
				"some %s of %s (pid %d) were never sampled, to stay within "
				"%g%% of a CPU; record for longer",
				tracee->runtime->tasks->plural, tracee->identity.process_comm,
				tracee->process.pid, percent);
	else if (sampling->most_tasks && length_ns / sampling->rounds > 4 * PERIOD_NS)
		window_add_note(
			window,
			"the %zu %s of %s (pid %d) were sampled every %s instead of "
			"every %s, as wallprof spends at most %g%% of a CPU on them; record "
			"for longer to make up for it",
			sampling->most_tasks, tracee->runtime->tasks->plural,
			tracee->identity.process_comm, tracee->process.pid,
			format_duration(length_ns / sampling->rounds).text,
			format_duration(PERIOD_NS).text, percent);
}

void tasks_end(struct runtime_source *source, struct tracee *tracee, bool gone)
{
	const struct task_sampling *sampling = &tracee->sampling;
	uint64_t end_ns = source->recorder->window->end_ns;

	if (!sampling->since_ns)
		return;
	if (gone)
		end_ns = MIN(MAX(sampling->looked_ns, sampling->since_ns), end_ns);

	struct window_sink sink = sink_for(source, tracee);

	tracee->runtime->end_tasks(tracee->state, &sink.sink, end_ns);
	explain_pace(source, tracee, end_ns - MIN(sampling->since_ns, end_ns));
	tracee->sampling = (struct task_sampling){};
}
