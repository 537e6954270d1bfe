/* What the agent was told to do. Text is borrowed. */
#pragma once

#include "record/recorder.h"

enum push_server {
	SERVER_PYROSCOPE,
	SERVER_PARCA,
	SERVER_COUNT,
};

/* All but the URL are optional; without it, nothing is pushed to this server. */
struct push_options {
	const char *url;
	const char *basic_file, *bearer_file, *ca_file;
	const char *tenant;
};

struct agent_options {
	struct target target;
	struct recorder_options recorder;
	uint64_t interval_ns;

	const char *listen;     /* ADDRESS:PORT, or "none" */
	const char *token_file; /* NULL: the agent makes its own, in `folder` */
	uint64_t max_services, expire_ns;
	const char *pod_logs; /* where the kubelet's folders give the names of pods */

	const char *folder;
	uint64_t keep_ns, keep_spikes_ns, max_disk_bytes;

	struct push_options push[SERVER_COUNT];
	uint64_t push_timeout_ns, push_queue_bytes;
	const char *node; /* the host's name in pushed profiles; NULL: its own */
};

#define AGENT_DEFAULT_FOLDER "/var/lib/wallprof"
#define AGENT_DEFAULT_POD_LOGS "/var/log/pods"
