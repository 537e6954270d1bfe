/* Who ended a wait. An interrupt borrows whichever thread was running, and must not be taken for
 * it. */
#pragma once

#include "capture/rows.h"
#include "unwind/unwinder.h"

/*
 * Judges by the kernel stack at the wake-up, and for an interrupt cuts off the frames of the thread
 * that it borrowed. `on_idle_task` says that no thread was running.
 */
enum wake_source wake_source_of(struct unwound *kernel_stack, bool on_idle_task);

/* Whether the wake-up came through a unix socket. */
bool wake_is_from_unix_socket(const struct unwound *kernel_stack);
