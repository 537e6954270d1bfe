/* The formats of `wallprof locks`. docs/reference/locks.md has the keys. */
#pragma once

#include "diagnose/view.h"

/* `top` bounds the locks, or is 0 for the default. The caller checks `out` for failed writes. */
void locks_write_text(const struct view *view, uint64_t top, bool color, FILE *out);
void locks_write_json(const struct view *view, uint64_t top, FILE *out);
