/* The capture's source positions, found by frame. */
#pragma once

#include "capture/capture.h"

/* Ids in the capture's `lines`; 0 ends a list. Inlined functions come first, innermost first. */
struct source_index {
	uint32_t *first; /* by frame */
	uint32_t *next;  /* by line */
};

void source_index_init(struct source_index *index, const struct capture *capture);
void source_index_deinit(struct source_index *index);
