/* Names without the parts that differ from one build or run to the next. */
#pragma once

#include "capture/capture.h"

/* The modules that are one and the same build in two captures, so that their offsets agree. */
struct same_builds {
	struct intern modules;
};

void same_builds_init(struct same_builds *builds, const struct capture *one,
		      const struct capture *other);
void same_builds_deinit(struct same_builds *builds);

/* The caller frees these. */

/* "parse.isra.0" gives "parse", and "app+0x4f0" in a module that was rebuilt "app+0x?". */
char *stable_frame_name(const struct same_builds *builds, const struct capture_frame *frame);
/* "worker-12" gives "worker-N". */
char *stable_thread_name(const char *comm);
/* Drops addresses, pids, inode numbers and ephemeral ports; keeps a service's port. */
char *stable_resource(const char *resource);
