/* The services of a capture: its processes, grouped by what outlasts a pid. */
#pragma once

#include "capture/capture.h"

enum service_label {
	LABEL_COMM,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_POD,
	LABEL_NAMESPACE,
	LABEL_COUNT,
};

extern const char *const service_label_names[LABEL_COUNT];

struct service {
	const char *labels[LABEL_COUNT]; /* valid UTF-8 on one line; "" for none */
	const char *key;                 /* the labels as Prometheus reads them */
	uint64_t state_ns[STATE_COUNT], switches;
	bool lasting; /* it has a thread that lived through all of the window */
};

/* Zero-initialise it. */
struct services {
	VEC(struct service) all; /* from 1 */
	uint32_t *by_thread;     /* 0 for a thread that is no target */
	struct intern keys, text;
};

/* `pod_logs` is the kubelet's folder of NAMESPACE_POD_UID entries; without one a pod is its UID. */
void services_init(struct services *services, const struct capture *capture, const char *pod_logs);
void services_deinit(struct services *services);
