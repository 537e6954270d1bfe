/* Writes down in the capture how sparsely each process is being recorded. */
#pragma once

#include "record/pace/shares.h"
#include "record/window.h"

/* What holds for every process. Each of these writes a row only for a change. */
void thresholds_note_least(struct window *window, uint64_t time_ns, uint32_t shift);
void thresholds_note_share(struct window *window, uint64_t time_ns, const struct shares *shares,
			   const struct share *share);
void thresholds_note_all(struct window *window, uint64_t time_ns, const struct shares *shares);
