/* Waits for a deadline, for input, or for a reason to stop. */
#pragma once

#include <poll.h>

#include "trace/target.h"

/* Zero-initialise it. */
struct waiter {
	VEC(struct pollfd) polled; /* the input, the signals, and then each listed process */
	size_t living;
	bool stopped; /* by a signal, or because every listed process has ended */
};

/* `input_fd` is borrowed, and may be -1. */
struct error *waiter_init(struct waiter *waiter, const struct target *target, int input_fd);
/* May return early. The deadline is of CLOCK_MONOTONIC; UINT64_MAX is none. */
void waiter_wait(struct waiter *waiter, uint64_t deadline_ns);
void waiter_deinit(struct waiter *waiter);
