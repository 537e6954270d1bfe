/* Gives the unwinder the names, lines and unwind rules of Go code. */
#pragma once

#include "runtime/go/pclntab.h"
#include "unwind/unwinder.h"

/* The table of the file that a frame is in, or NULL if that is not Go's. */
const struct go_table *go_table_of(const struct frame *frame);
