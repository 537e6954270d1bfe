#include "agent/metrics/self_metrics.h"

#include "agent/common/exposition.h"
#include "base/units.h"
#include "base/version.h"
#include "host/proc.h"
#include "render/message.h"

const char *const push_server_names[SERVER_COUNT] = { "pyroscope", "parca" };

static double resident_bytes(void)
{
	struct proc_status status;

	proc_read_status(PROC_SELF, &status);
	return (double)status.resident_bytes;
}

static void write_push(const struct self_metrics *self_metrics, const struct agent_options *options,
		       FILE *out)
{
	static const char *const outcomes[PUSH_OUTCOME_COUNT] = { "sent", "rejected", "failed",
								  "discarded" };
	static const struct family profiles = { "wallprof_push_profiles_total", "counter",
						"Profiles for a server, by what became of them." };
	static const struct family retries = { "wallprof_push_retries_total", "counter",
					       "Attempts after a profile's first." };
	static const struct family queued = { "wallprof_push_queue_bytes", "gauge",
					      "Size of the requests that wait to be sent." };
	const struct family *families[] = { &profiles, &retries, &queued };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		family_begin(out, families[i]);
		for (enum push_server server = 0; server < SERVER_COUNT; server++) {
			const struct push_metrics *push = &self_metrics->push[server];
			const char *name = push_server_names[server];

			if (!options->push[server].url)
				continue;
			if (families[i] == &retries)
				family_sample(out, &retries, (double)push->retries, "server=\"%s\"",
					      name);
			else if (families[i] == &queued)
				family_sample(out, &queued, (double)push->queued_bytes,
					      "server=\"%s\"", name);
			else
				for (int outcome = 0; outcome < PUSH_OUTCOME_COUNT; outcome++)
					family_sample(out, &profiles,
						      (double)push->profiles[outcome],
						      "server=\"%s\",outcome=\"%s\"", name,
						      outcomes[outcome]);
		}
	}
}

void self_metrics_write(const struct self_metrics *self_metrics,
			const struct agent_options *options, FILE *out)
{
	static const struct family build = { "wallprof_build_info", "gauge",
					     "Always 1; the label is the agent's version." };
	const struct {
		struct family family;
		double value;
	} plain[] = {
		/* By convention, these four speak of the exporter itself. */
		{ { "process_cpu_seconds_total", "counter", "CPU time of the agent itself." },
		  seconds(clock_ns(CLOCK_PROCESS_CPUTIME_ID)) },
		{ { "process_resident_memory_bytes", "gauge", "Memory of the agent itself." },
		  resident_bytes() },
		{ { "process_open_fds", "gauge", "Descriptors of the agent itself." },
		  (double)proc_count_own_descriptors() },
		{ { "process_start_time_seconds", "gauge", "When the agent started." },
		  seconds(self_metrics->start_unix_ns) },
		{ { "wallprof_recorded_seconds_total", "counter", "Time that the metrics cover." },
		  seconds(self_metrics->recorded_ns) },
		{ { "wallprof_events_total", "counter", "Waits and on-CPU samples recorded." },
		  (double)self_metrics->events },
		{ { "wallprof_threshold_seconds", "gauge",
		    "The highest sampling threshold of any process." },
		  seconds(self_metrics->threshold_ns) },
		{ { "wallprof_lost_events_total", "counter", "Events lost while recording." },
		  (double)self_metrics->lost_events },
		{ { "wallprof_lost_seconds_total", "counter", "Thread time of the lost events." },
		  seconds(self_metrics->lost_ns) },
		{ { "wallprof_lost_windows_total", "counter", "Windows that were lost whole." },
		  (double)self_metrics->lost_windows },
		{ { "wallprof_services", "gauge", "Services with series of their own." },
		  (double)self_metrics->services },
		{ { "wallprof_overflowed_services", "gauge",
		    "Services that the last interval put in the overflow series." },
		  (double)self_metrics->overflowed_services },
		{ { "wallprof_flight_bytes", "gauge", "Size of the captures on disk." },
		  (double)self_metrics->flight_bytes },
		{ { "wallprof_flight_seconds", "gauge",
		    "How far back the captures on disk reach." },
		  seconds(self_metrics->flight_ns) },
		{ { "wallprof_flight_spikes", "gauge", "Spikes whose captures are on disk." },
		  (double)self_metrics->flight_spikes },
		{ { "wallprof_flight_failures_total", "counter",
		    "Captures that were not written." },
		  (double)self_metrics->flight_failures },
		{ { "wallprof_flight_evictions_total", "counter",
		    "Captures deleted early, as the disk was full." },
		  (double)self_metrics->flight_evictions },
		{ { "wallprof_evicted_connections_total", "counter",
		    "HTTP connections closed to make room." },
		  (double)self_metrics->evicted_connections },
	};

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		family_begin(out, &plain[i].family);
		fprintf(out, "%s %.15g\n", plain[i].family.name, plain[i].value);
	}
	family_begin(out, &build);
	family_sample(out, &build, 1, "version=\"%s\"", WALLPROF_VERSION);
	write_push(self_metrics, options, out);
}

void warn_once(bool *failing, struct error *error)
{
	if (error && !*failing)
		message_warning("%s%s%s", error->message, error->hint ? "; hint: " : "",
				error->hint ?: "");
	*failing = error;
	error_destroy(error);
}
