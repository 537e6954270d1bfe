/* Who holds a file lock that a thread sleeps for. It has no waiter, so no wake-up will say. */
#pragma once

#include "record/threads.h"

/* The holder's id, or 0 if that cannot be told. `record` is of a sleep that names a file. */
uint32_t refused_lock_holder(struct window *window, const struct stack_record *record);
