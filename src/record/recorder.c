/* The recorder's life: its windows, and the clock that drives it. */
#include <sys/param.h>

#include "base/units.h"
#include "base/version.h"
#include "host/proc.h"
#include "record/recorder.h"
#include "record/state.h"
#include "record/threads.h"
#include "record/thresholds.h"
#include "trace/loader.h"

#define CONTAINER_NAMES_NS (60 * NS_PER_S)
#define CHECKPOINT_NS NS_PER_S
#define CONTINUOUS_CHECKPOINT_NS (5 * NS_PER_S)
#define FOLLOW_SNAPSHOT_NS (20 * NS_PER_MS)
/* Every CPU must know of a cut before its time comes. */
#define CUT_NOTICE_NS (200 * NS_PER_US)

enum {
	SMALLEST_DEFAULT_RING = 16 * MIB,
	OPEN_ENDED_RING = 32 * MIB,
	LARGEST_DEFAULT_RING = 256 * MIB,
	RING_BYTES_PER_THREAD = 16 * KIB,
	FEW_CPUS = 3,
};

/* All of a target's threads may wake at once, each with its own stack and its waker's. */
static uint64_t default_ring_size(const struct target *target)
{
	/* Who can say how many threads a command, a name or a cgroup will come to have? */
	if (target->mode != TARGET_PIDS && target->mode != TARGET_TIDS)
		return OPEN_ENDED_RING;

	uint64_t threads = 0;
	struct proc_status status;

	vec_for_each(id, &target->ids)
		if (proc_read_status(*id, &status))
			threads += status.threads;
	return MIN(MAX(threads * RING_BYTES_PER_THREAD, SMALLEST_DEFAULT_RING),
		   LARGEST_DEFAULT_RING);
}

static void fill_defaults(struct recorder_options *options)
{
	uint64_t ring_size = options->ring_size ?: default_ring_size(options->target);

	/* Whoever names a threshold or a rate has chosen what to pay. */
	options->always_dense |= options->threshold_ns || options->max_rate;
	options->threshold_ns = options->threshold_ns ?: DEFAULT_THRESHOLD_NS;
	options->stack_size = roundup(options->stack_size ?: DEFAULT_STACK_SIZE, 8);
	options->max_rate = options->max_rate ?: DEFAULT_MAX_RATE;
	options->frequency_hz = options->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	for (options->ring_size = getpagesize(); options->ring_size < ring_size;)
		options->ring_size *= 2;
}

static uint64_t cpu_period_ns(const struct recorder_options *options)
{
	return options->no_cpu_samples ? 0 : NS_PER_S / options->frequency_hz;
}

static void ignore_record(void *context, const struct record_header *record)
{
	(void)context, (void)record;
}

/* In the drainer's thread. */
static void spill_rings(void *context)
{
	struct recorder *recorder = context;

	tracer_spill(recorder->tracer);
	unwinder_spill(recorder->unwinder);
	sources_call(&recorder->sources, spill);
}

static struct error *create_tracer(struct recorder *recorder)
{
	const struct recorder_options *options = &recorder->options;
	const struct tracer_options wanted = {
		.target = options->target,
		.threshold_ns = options->threshold_ns,
		.cpu_period_ns = cpu_period_ns(options),
		.stack_size = options->stack_size,
		.ring_size = options->ring_size,
		.max_rate = options->max_rate,
		.resume_hook = options->resume_hook,
		.no_waits = options->no_waits,
		.no_wakers = options->no_wakers,
		.loads_all = options->loads_all,
	};

	return tracer_create(&wanted, &recorder->tracer);
}

/*
 * On few CPUs, reading the kernel's symbols would hold up the verifier. But a command waits for us,
 * and should have those CPUs to itself once it runs.
 */
static bool reads_symbols_first(const struct recorder_options *options)
{
	return options->target->mode == TARGET_COMMAND || sysconf(_SC_NPROCESSORS_ONLN) > FEW_CPUS;
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **out)
{
	_cleanup_(recorder_destroyp) struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	priority_check_load(&recorder->priority);
	recorder->options = *options;
	fill_defaults(&recorder->options);
	options = &recorder->options;
	if (!options->no_cpu_samples)
		recorder->no_perf_events =
			perf_events_check("take on-CPU stacks or name the files of page faults");
	recorder->options.no_cpu_samples |= !!recorder->no_perf_events;
	recorder->sleeper = (struct sleeper){ .continuous = options->continuous,
					      .unattended = options->unattended };
	pace_init(&recorder->pace, options->max_rate, !options->always_dense);
	recorder->target_text = target_describe(options->target);
	uname(&recorder->host);
	TRY(loader_prepare());
	TRY(unwinder_create(options->unattended ? WAKE_FOR_EACH_PROGRAM : WAKE_FOR_EACH_EVENT,
			    &recorder->unwinder));

	bool symbols_first = reads_symbols_first(options);

	if (symbols_first)
		unwinder_read_kernel_symbols(recorder->unwinder);
	TRY(create_tracer(recorder));
	TRY(sources_create(&recorder->sources, recorder, true));
	TRY(tracer_attach(recorder->tracer));
	if (!symbols_first)
		unwinder_read_kernel_symbols(recorder->unwinder);
	TRY(sources_create(&recorder->sources, recorder, false));
	sources_call(&recorder->sources, attach);
	TRY(drainer_create(spill_rings, recorder, &recorder->drainer));
	*out = take_ptr(&recorder);
	return NULL;
}

static void close_window(struct window *window)
{
	if (!window)
		return;
	threads_deinit(window);
	window_destroy(window);
}

void recorder_destroy(struct recorder *recorder)
{
	drainer_destroyp(&recorder->drainer);
	sources_deinit(&recorder->sources);
	close_window(recorder->window);
	close_window(recorder->next);
	tracer_destroyp(&recorder->tracer);
	unwinder_destroyp(&recorder->unwinder);
	follower_deinit(&recorder->follower);
	containers_deinit(&recorder->containers);
	container_watch_deinit(&recorder->container_watch);
	vec_deinit(&recorder->ledgers);
	vec_deinit(&recorder->exits);
	pace_deinit(&recorder->pace);
	priority_deinit(&recorder->priority);
	error_destroy(recorder->no_perf_events);
	free(recorder->target_text);
	free(recorder);
}

static struct window *open_window(struct recorder *recorder, struct capture_writer *writer,
				  uint64_t start_ns)
{
	struct window *window = window_create(writer, recorder->unwinder, start_ns);
	uint32_t shift = tracer_control(recorder->tracer)->threshold_shift;

	/* Containers end, and are renamed. A window that begins meets each process anew. */
	if (start_ns - recorder->containers_since_ns >= CONTAINER_NAMES_NS) {
		containers_deinit(&recorder->containers);
		recorder->containers_since_ns = start_ns;
	}
	window->sources = &recorder->sources;
	window->containers = &recorder->containers;
	window->stack_size = recorder->options.stack_size;
	window->command_lines = recorder->options.target->mode == TARGET_COMMAND;
	window->no_outside_stacks =
		recorder->options.no_follow && !recorder->options.all_waker_stacks;
	window->info = (struct capture_info){
		.start_unix_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC) + start_ns,
		.cpu_period_ns = cpu_period_ns(&recorder->options),
		.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
		.target = recorder->target_text,
		.version = WALLPROF_VERSION,
		.hostname = recorder->host.nodename,
		.kernel = recorder->host.release,
		.machine = recorder->host.machine,
		.resume_hook = tracer_resume_hook(recorder->tracer),
	};
	window->base_threshold_ns = recorder->options.threshold_ns;
	thresholds_note_least(window, start_ns, shift);
	return window;
}

/* Tells the kernel side of the current window. */
static void announce_window(struct recorder *recorder, uint64_t duration_ns)
{
	volatile struct recorder_control *control = tracer_control(recorder->tracer);
	struct window *window = recorder->window;
	uint64_t soonest_ns = clock_ns(CLOCK_MONOTONIC) + CUT_NOTICE_NS;

	window->end_ns =
		duration_ns ? MAX(window->start_ns + duration_ns, soonest_ns) : WINDOW_OPEN;
	control->start_ns = window->start_ns;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	control->cut_ns = window->end_ns;
	control->collected = false;
	recorder->checkpoint_ns = window->start_ns;
}

struct error *recorder_start(struct recorder *recorder, struct capture_writer *writer,
			     uint64_t duration_ns)
{
	/* The threads are taken on first, so that all of them begin at the window's start. */
	TRY(tracer_snapshot(recorder->tracer, SNAPSHOT_NEW, ignore_record, NULL));
	recorder->window = open_window(recorder, writer, clock_ns(CLOCK_MONOTONIC));
	pace_start(&recorder->pace, recorder->window->start_ns);
	announce_window(recorder, duration_ns);
	if (!recorder->options.continuous)
		tracer_control(recorder->tracer)->stop_ns = recorder->window->end_ns;
	TRY(dispatch_snapshot(recorder, SNAPSHOT_LEDGERS));
	recorder->began_with_threads = recorder->window->all_targets;
	return sources_start(&recorder->sources);
}

size_t recorder_thread_count(const struct recorder *recorder)
{
	return recorder->window->live_targets;
}

/* Containers are replaced by others of their name. */
static struct error *renew_containers(struct recorder *recorder, uint64_t now_ns)
{
	const struct target *target = recorder->options.target;

	if (!recorder->options.continuous)
		return NULL;
	target = container_watch_poll(&recorder->container_watch, target, now_ns);
	return target ? tracer_renew_containers(recorder->tracer, target) : NULL;
}

static struct error *checkpoint(struct recorder *recorder, uint64_t now_ns)
{
	struct window *window = recorder->window;

	priority_check_load(&recorder->priority);
	/* Such a window is lost whole or not at all, and its cut will bring the ledgers. */
	if (recorder->options.continuous) {
		recorder->checkpoint_ns = now_ns;
		losses_write(recorder, now_ns);
		/* A process may have been renamed or moved into the target. */
		return recorder->options.target->mode == TARGET_ALL
			       ? NULL
			       : dispatch_snapshot(recorder, SNAPSHOT_NEW);
	}
	TRY(dispatch_snapshot(recorder, SNAPSHOT_LEDGERS));
	threads_retire_unseen(window, recorder->checkpoint_ns);
	recorder->checkpoint_ns = now_ns;
	losses_write(recorder, now_ns);
	window->info.window_ns = MIN(clock_ns(CLOCK_MONOTONIC), window->end_ns) - window->start_ns;
	threads_write(window);
	return capture_writer_commit(window->writer, &window->info);
}

static void wait_for_records(struct recorder *recorder)
{
	struct sleep_plan plan = {
		.records_fd = tracer_fd(recorder->tracer),
		.mappings_fd = unwinder_fd(recorder->unwinder),
		.due_ns = sources_due_ns(&recorder->sources, recorder->window->end_ns),
		.cpus_busy = recorder->pace.headroom.busy,
	};

	if (recorder->wake_ns > recorder->dispatched_ns)
		plan.due_ns = MIN(plan.due_ns, recorder->wake_ns);
	drainer_set_away(recorder->drainer, false);
	sleeper_sleep(&recorder->sleeper, &plan);
	drainer_set_away(recorder->drainer, true);
}

void recorder_wake_at(struct recorder *recorder, uint64_t time_ns)
{
	recorder->wake_ns = time_ns;
}

static bool target_is_gone(const struct recorder *recorder)
{
	enum target_mode mode = recorder->options.target->mode;

	/* A name or a cgroup that had no thread at the start is one that the user is waiting for.
	 */
	return !recorder->window->live_targets &&
	       (mode == TARGET_PIDS || mode == TARGET_TIDS ||
		(mode != TARGET_ALL && recorder->began_with_threads));
}

struct error *recorder_poll(struct recorder *recorder, struct recorder_progress *progress)
{
	const struct window *window = recorder->window;
	uint64_t events_before = window->event_count;

	wait_for_records(recorder);
	dispatch_records(recorder);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t period_ns =
		recorder->options.continuous ? CONTINUOUS_CHECKPOINT_NS : CHECKPOINT_NS;

	TRY(renew_containers(recorder, now_ns));
	if (pace_steer(&recorder->pace, recorder->dispatched_ns, recorder->tracer))
		thresholds_note_all(recorder->window, now_ns, &recorder->pace.shares);
	sleeper_note_poll(&recorder->sleeper, window->event_count - events_before,
			  tracer_control(recorder->tracer)->threshold_shift ||
				  recorder->pace.any_threshold_raised);
	if (now_ns - recorder->checkpoint_ns >= period_ns && now_ns < window->end_ns)
		TRY(checkpoint(recorder, now_ns));
	else if (recorder->follower.unconfirmed.count &&
		 now_ns - recorder->snapshot_ns >= FOLLOW_SNAPSHOT_NS)
		TRY(dispatch_snapshot(recorder, SNAPSHOT_NEW));

	*progress = (struct recorder_progress){
		.elapsed_ns = MIN(now_ns, window->end_ns) - window->start_ns,
		.threads = window->live_targets,
		.events = window->event_count,
		.window_over = now_ns >= window->end_ns,
		.target_gone = target_is_gone(recorder),
	};
	for (int cause = 0; cause < KERNEL_LOSS_COUNT; cause++)
		progress->lost_events += tracer_losses(recorder->tracer)[cause].events;
	return NULL;
}

/* Brings the cut forward if need be, and waits until it has passed. */
static void pass_cut(struct recorder *recorder, bool last)
{
	volatile struct recorder_control *control = tracer_control(recorder->tracer);
	struct window *window = recorder->window;

	window->end_ns = MIN(window->end_ns, clock_ns(CLOCK_MONOTONIC) + CUT_NOTICE_NS);
	control->cut_ns = window->end_ns;
	if (last)
		control->stop_ns = window->end_ns;
	while (clock_ns(CLOCK_MONOTONIC) <= window->end_ns)
		usleep(CUT_NOTICE_NS / NS_PER_US);
}

static struct error *finish_window(struct recorder *recorder, struct capture **loaded)
{
	struct window *window = recorder->window;
	bool has_requests = window->has_services || (window->info.request && *window->info.request);

	window->info.window_ns = window->end_ns - window->start_ns;
	window->info.complete = true;
	threads_write(window);
	if (!recorder->options.no_source_lines &&
	    (has_requests || !recorder->options.lines_only_for_requests))
		window_add_source_lines(window);
	return capture_writer_finish(window->writer, &window->info, loaded);
}

struct error *recorder_cut(struct recorder *recorder, struct capture_writer *next,
			   uint64_t next_duration_ns, struct capture **loaded)
{
	pass_cut(recorder, !next);
	if (next)
		recorder->next = open_window(recorder, next, recorder->window->end_ns);
	TRY(collect_open_waits(recorder));
	tracer_control(recorder->tracer)->collected = true;
	sources_call(&recorder->sources, end_window, recorder->window);
	losses_write(recorder, recorder->window->end_ns);
	losses_explain(recorder);
	if (!next) {
		drainer_destroy(take_ptr(&recorder->drainer));
		tracer_destroy(take_ptr(&recorder->tracer));
	}

	struct error *error = finish_window(recorder, loaded);

	close_window(recorder->window);
	recorder->window = take_ptr(&recorder->next);
	if (next) {
		thresholds_note_all(recorder->window, recorder->window->start_ns,
				    &recorder->pace.shares);
		window_forget_frames(recorder->window);
		unwinder_trim(recorder->unwinder);
		announce_window(recorder, next_duration_ns);
	}
	return error;
}
