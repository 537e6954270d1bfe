/*
 * Names and unwinds the frames of one JVM from its memory. Unlike a perf map, that needs no flag,
 * shows inlined and interpreted methods with their lines, and keeps up with the compiler.
 */
#pragma once

#include "runtime/jvm/hotspot.h"
#include "unwind/jit_frames.h"

struct java;

const struct hotspot *java_hotspot(const struct java *java);

/* As in struct jit_source. */
void *java_open(const struct jit_process *process);
void java_close(void *state);
bool java_find(void *state, const struct jit_process *process, const struct jit_query *query,
	       struct jit_code *out);
void java_forget(void *state);

/* If not, only interpreted methods are read. `state` may be NULL. */
bool java_reads_compiled_code(const void *state);
