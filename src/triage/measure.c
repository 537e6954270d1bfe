#include "triage/measure.h"

#include <sys/param.h>

#include "bcc/measures.h"
#include "bcc/waiter.h"
#include "record/session.h"
#include "trace/loader.h"
#include "triage/quotas.h"
#include "triage/traced.h"

enum {
	LOOKS_PER_WINDOW = 20,
	/* With many threads a look at /proc is slow, and then takes this share of the time at most.
	 */
	LOOK_DUTY_DIVISOR = 10,
};

struct measurement {
	struct figures *figures;
	const struct target *target;
	uint64_t duration_ns;
	void (*on_start)(uint64_t duration_ns);
	char *directory; /* of the cgroup */

	struct traced traced;
	struct snapshot first;
	struct quotas quotas;
	cpu_times cpus;
	uint64_t looks, next_look_ns;
	bool begun, ended;
};

static void measurement_deinit(struct measurement *measurement)
{
	traced_deinit(&measurement->traced);
	snapshot_deinit(&measurement->first);
	quotas_deinit(&measurement->quotas);
	vec_deinit(&measurement->cpus);
	free(measurement->directory);
}

static void count_waiters(struct measurement *measurement, const struct snapshot *snapshot)
{
	snapshot_count_waiters(snapshot, measurement->figures);
	measurement->looks++;
	measurement->next_look_ns =
		snapshot->time_ns +
		MAX(measurement->duration_ns / LOOKS_PER_WINDOW,
		    (clock_ns(CLOCK_MONOTONIC) - snapshot->time_ns) * LOOK_DUTY_DIVISOR);
}

static void begin(struct measurement *measurement)
{
	measurement->begun = true;
	measurement->cpus = cpu_times_read();
	snapshot_take(&measurement->first, measurement->target, measurement->directory);
	quotas_begin(&measurement->quotas, &measurement->first);
	count_waiters(measurement, &measurement->first);
	measurement->on_start(measurement->duration_ns);
}

static void look_if_due(struct measurement *measurement)
{
	_cleanup_(snapshot_deinit) struct snapshot snapshot = {};

	if (clock_ns(CLOCK_MONOTONIC) < measurement->next_look_ns)
		return;
	snapshot_take(&snapshot, measurement->target, measurement->directory);
	count_waiters(measurement, &snapshot);
}

static void add_cores(struct measurement *measurement)
{
	_cleanup_vec_ cpu_times times = cpu_times_read();

	cpu_times_subtract(&times, &measurement->cpus);
	vec_for_each(time, &times) {
		struct core_figures *core = vec_add(&measurement->figures->cores);
		double all_ns = 0;

		core->cpu = time->cpu;
		for (int use = 0; use < CPU_USE_COUNT; use++)
			all_ns += (double)time->ns[use];
		for (int use = 0; use < CPU_USE_COUNT; use++)
			core->share[use] =
				all_ns ? (double)time->ns[use] / all_ns : use == CPU_IDLE;
	}
}

static void end(struct measurement *measurement)
{
	_cleanup_(snapshot_deinit) struct snapshot last = {};
	struct figures *figures = measurement->figures;

	measurement->ended = true;
	add_cores(measurement);
	snapshot_take(&last, measurement->target, measurement->directory);
	figures->window_ns = last.time_ns - measurement->first.time_ns;
	quotas_end(&measurement->quotas, figures);
	count_waiters(measurement, &last);
	vec_for_each(process, &figures->processes) {
		process->stuck /= (double)measurement->looks;
		process->locked /= (double)measurement->looks;
	}
	snapshot_compare(&measurement->first, &last, figures);
	getloadavg(figures->load_average, ARRAY_SIZE(figures->load_average));
	traced_stop(&measurement->traced);
}

static void recording_began(void *context, const char *target, size_t threads)
{
	(void)target, (void)threads;
	begin(context);
}

static void recording_went_on(void *context, const struct recorder_progress *progress)
{
	if (progress->window_over)
		end(context);
	else
		look_if_due(context);
}

static struct error *watch_with_stacks(struct measurement *measurement)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_(session_deinit) struct session session = {};
	const struct session_options options = {
		.recorder = { .no_sockets = true,
			      .target = measurement->target,
			      .no_waits = true,
			      .no_wakers = true,
			      .no_follow = true,
			      .no_source_lines = true },
		.duration_ns = measurement->duration_ns,
		.on_start = recording_began,
		.on_progress = recording_went_on,
		.context = measurement,
	};

	TRY(perf_events_check("sample the CPUs"));
	TRY(session_record(&session, &options, &capture));
	traced_add_stacks(capture, measurement->figures);
	return NULL;
}

static struct error *watch_without_stacks(struct measurement *measurement)
{
	_cleanup_(waiter_deinit) struct waiter waiter = {};

	TRY(waiter_init(&waiter, measurement->target, -1));
	begin(measurement);

	uint64_t end_ns = measurement->first.time_ns + measurement->duration_ns;

	while (!waiter.stopped && clock_ns(CLOCK_MONOTONIC) < end_ns) {
		look_if_due(measurement);
		waiter_wait(&waiter, MIN(end_ns, measurement->next_look_ns));
	}
	return NULL;
}

static struct error *find_scope(struct measurement *measurement)
{
	const struct target *target = measurement->target;
	struct figures *figures = measurement->figures;
	struct target_filter filter;

	TRY(target_make_filter(target, &filter));
	if (target->containers.list) {
		_cleanup_free_ char *words = target_describe(target);

		figures->containers = target->containers.list;
		figures->scope = arena_strdup(&figures->arena, words);
		return NULL;
	}
	if (target->mode != TARGET_CGROUP) {
		figures->scope = filter_takes_everything(&filter) ? NULL : "this PID namespace";
		return NULL;
	}
	figures->cgroup = target->name;
	figures->scope = arena_printf(&figures->arena, "cgroup %s", target->name);
	return cgroup_directory_of(target->name, &measurement->directory);
}

struct error *triage_measure(const struct target *target, uint64_t duration_ns,
			     void (*on_start)(uint64_t duration_ns), struct figures *figures)
{
	_cleanup_(measurement_deinit) struct measurement measurement = { .figures = figures,
									 .target = target,
									 .duration_ns = duration_ns,
									 .on_start = on_start };

	TRY(find_scope(&measurement));

	struct error *error = loader_prepare();

	if (error) {
		note_missing(figures,
			     "system calls, stacks, percentiles of run-queue latency, sources of "
			     "interrupts, process, thread and signal rates, and other users' mutex "
			     "waits",
			     error);
	} else {
		traced_start(&measurement.traced, target, figures);
		error = watch_with_stacks(&measurement);
		if (error)
			note_missing(figures, "stacks", error);
	}
	if (!measurement.begun)
		TRY(watch_without_stacks(&measurement));
	if (!measurement.ended)
		end(&measurement);
	if (!figures->cores.count)
		return error_hint(error_new("cannot read the CPUs' times from /proc/stat"),
				  "have /proc mounted in full");
	traced_read(&measurement.traced, figures);
	figures_finish(figures);
	return NULL;
}
