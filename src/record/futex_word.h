/* What the arguments of a futex wait tell of the lock or condition that its word is part of. */
#pragma once

#include <stdint.h>

#include "bpf/events.h"

/* One of the EVENT_FUTEX flags, or 0. */
uint16_t futex_word_flags(const struct stack_record *record);
