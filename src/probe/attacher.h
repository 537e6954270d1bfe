/*
 * Keeps the probes set in every process of the target, and in no other, as processes and libraries
 * come and go. It has a thread of its own, since a new process runs unprobed until it has acted.
 *
 * That moment is too long for a server that forks for each connection. So while the target alone
 * runs its program, that file is probed "wide", in whatever process maps it. The first hit in a
 * process outside the target ends that.
 */
#pragma once

#include "probe/plan.h"
#include "trace/target.h"

struct attacher;
struct bpf_program;

/* All is borrowed. The programs are loaded. */
struct attacher_options {
	const struct spec *spec;
	const struct target *target;
	struct attach_log *log;
	const struct bpf_program *on_hit;
	int notice_ring_fd, process_list_fd; /* the latter is the iterator's link */
	volatile struct probe_control *control;
};

/* Once it returns, the processes that exist are probed. */
struct error *attacher_create(const struct attacher_options *options, struct attacher **out);
/* Takes every probe out. */
void attacher_destroy(struct attacher *attacher);
DEFINE_CLEANUP(struct attacher *, attacher_destroy)
