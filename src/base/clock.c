/* The clocks of base/units.h. */
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text_file.h"
#include "base/units.h"

static int64_t monotonic_offset_ns;

static int64_t parse_offset_ns(const char *offsets, const char *clock)
{
	char *at = offsets ? strstr(offsets, clock) : NULL;

	if (!at)
		return 0;

	int64_t seconds = strtoll(at + strlen(clock), &at, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(at, NULL, 10);
}

static void read_offsets(void)
{
	struct stat own, childrens;

	/* The file is about our children's namespace, which older kernels do not enter at exec. */
	if (stat("/proc/self/ns/time", &own) ||
	    stat("/proc/self/ns/time_for_children", &childrens) || own.st_ino != childrens.st_ino)
		return;

	_cleanup_free_ char *offsets = text_file_read("/proc/self/timens_offsets");

	monotonic_offset_ns = parse_offset_ns(offsets, "monotonic");
}

static int64_t namespace_offset_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_offsets);
	return monotonic_offset_ns;
}

uint64_t clock_ns(clockid_t clock)
{
	int64_t offset_ns = clock == CLOCK_MONOTONIC ? namespace_offset_ns() : 0;
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec - offset_ns;
}

struct timespec clock_deadline(uint64_t ns)
{
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + namespace_offset_ns() + ns;

	return (struct timespec){ (time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S) };
}
