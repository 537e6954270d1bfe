/* What /proc says of a workload's own threads. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

#include "workload.h"

static inline void read_thread_file(pid_t tid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, name);

	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, size - 1);

	CHECK(length > 0 && close(fd) == 0);
	text[length] = '\0';
}

/* How long the calling thread has waited for a CPU. */
static inline uint64_t thread_queued_ns(void)
{
	char text[128];

	read_thread_file(gettid(), "schedstat", text, sizeof(text));
	return strtoull(strchr(text, ' '), NULL, 10);
}

/* A clock that runs while the calling thread is blocked. A wait for a CPU does not split a reading.
 */
static inline uint64_t thread_blocked_ns(void)
{
	for (;;) {
		uint64_t queued_ns = thread_queued_ns();
		uint64_t ns = now_ns() - thread_cpu_ns() - queued_ns;

		if (thread_queued_ns() == queued_ns)
			return ns;
	}
}

/* The letter that ps shows. */
static inline char thread_state(pid_t tid)
{
	char text[128];

	read_thread_file(tid, "stat", text, sizeof(text));
	return strrchr(text, ')')[2];
}

static inline bool thread_sleeps(pid_t tid)
{
	return thread_state(tid) == 'S';
}
