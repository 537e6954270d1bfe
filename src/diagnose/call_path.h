/* A user stack cut down to what a reader needs. */
#pragma once

#include "diagnose/view.h"

/*
 * "main > handle > log_line > fdatasync": the innermost of the program's own functions, the one of
 * a library that they called, and the way into the C library. Raw text; the caller frees it.
 */
char *call_path(const struct view *view, uint32_t user_stack);
/* A long C++ or Rust name without its arguments and those of its templates. The caller frees it. */
char *short_name(const char *name);
