/* How each CPU has spent its time, from /proc/stat. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

enum cpu_use {
	CPU_USER, /* with nice and guest time */
	CPU_SYSTEM,
	CPU_INTERRUPT, /* hard and soft */
	CPU_IOWAIT,
	CPU_STEAL,
	CPU_IDLE,
	CPU_USE_COUNT,
};

struct cpu_time {
	unsigned int cpu;
	uint64_t ns[CPU_USE_COUNT];
};

typedef VEC(struct cpu_time) cpu_times;

/* Of each CPU that is online, since boot; none if the file cannot be read. */
cpu_times cpu_times_read(void);
/* The same from the file's text, which is changed. */
cpu_times cpu_times_parse(char *text);
/* Leaves in `later` what was added since `earlier`, for the CPUs that are in both. */
void cpu_times_subtract(cpu_times *later, const cpu_times *earlier);

/* For the clock ticks that /proc counts in. */
uint64_t ticks_to_ns(uint64_t ticks);
/* How far a counter has moved. Some of /proc's step back now and then, which gives 0. */
static inline uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}
