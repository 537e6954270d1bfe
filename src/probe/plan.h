/* Which instructions of a file to probe for a spec. */
#pragma once

#include <pthread.h>

#include "bpf/probes/hits.h"
#include "probe/spec.h"

struct probe_site {
	uint64_t offset, semaphore_offset; /* in the file; the latter may be 0 */
	union site_cookie cookie;
	bool uretprobe; /* at a function's start, and hit where it returns to */
};

typedef VEC(struct probe_site) site_list;

struct timed_function {
	const char *name; /* equal names have one address */
	struct task_layout tasks;
};

/* What the thread that attaches probes tells the one that reads their hits. */
struct attach_log {
	pthread_mutex_t lock;
	struct intern names;
	VEC(struct timed_function) functions; /* by the number in a cookie */
	struct notes notes;
	uint64_t late_processes, late_ns; /* probed after they began, and by how much at most */
};

void attach_log_init(struct attach_log *log);
void attach_log_deinit(struct attach_log *log);
int32_t attach_log_add_function(struct attach_log *log, struct timed_function function);
size_t attach_log_function_count(struct attach_log *log);
/* Its name is valid until attach_log_deinit(). */
struct timed_function attach_log_function(struct attach_log *log, int32_t number);
/* Makes a note of the error, which may be NULL, and destroys it. */
void attach_log_post(struct attach_log *log, struct error *error);

/* The functions that plan_sites() may look at. It borrows the spec. */
struct function_filter plan_filter(const struct spec *spec);
/* Adds no site if the file lacks what the spec names. Fails if that cannot be probed safely. */
struct error *plan_sites(const struct spec *spec, struct binary *binary, struct attach_log *log,
			 site_list *sites);
