/* A thread's stack as the unwinder wants it: one run of bytes, with its blank pages in place. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/events.h"

/* For a record with STACK_SPARSE. Returns the size. `out` has room for SPARSE_STACK_BYTES. */
size_t stack_restore_blanks(const struct stack_record *record, const uint8_t *copy, uint8_t *out);
/*
 * Copies the stack of a thread that is asleep, and returns how many bytes are of use. `out` has
 * room for the record's stack_size, and for SPARSE_STACK_BYTES.
 */
size_t stack_copy_asleep(const struct stack_record *record, uint8_t *out);
