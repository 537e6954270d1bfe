/*
 * Names and unwinds the frames of one JVM from its memory. Unlike a perf map, that needs no flag,
 * shows inlined and interpreted methods, and keeps up with the compiler.
 */
#pragma once

#include "base/map.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/hotspot_code.h"
#include "unwind/jit_frames.h"

/* Zero-initialise it. */
struct java {
	struct jvm *jvm;    /* NULL until one is found */
	struct map methods; /* function numbers, by the method's address */
	struct map calls;   /* what is known of each return address */
	uint64_t seek_ns, seek_interval_ns, methods_until_ns;
	bool reads_compiled_code, has_virtual_threads;
};

/* Looks for a JVM now and then, until it finds one. */
void java_seek(struct java *java, const struct space *space, pid_t tid, uint64_t time_ns);
/* Returns false if the code is not Java's, or cannot be read. */
bool java_find(struct java *java, struct jit_frames *frames, pid_t tid,
	       const struct jit_query *query, struct jit_code *out);
/* Forgets the numbers of all functions. */
void java_forget(struct java *java);
void java_deinit(struct java *java);
