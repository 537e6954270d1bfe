/* A capture without the names that --exclude hides, so that no output can hold them. */
#pragma once

#include <regex.h>

#include "capture/capture.h"

#define REDACTED_NAME "[excluded]"

typedef VEC(regex_t) regex_list;

/*
 * Ids are those of the original, whose other tables it borrows. Each hidden name becomes a copy of
 * REDACTED_NAME at an address of its own, so what was told apart by name still is.
 */
struct redacted_capture {
	struct capture capture;
	struct map replacements; /* by the address of a name: what stands for it */
	struct arena arena;
};

void redacted_capture_init(struct redacted_capture *redacted, const struct capture *original,
			   const regex_t *patterns, size_t count);
/* Also for one that is only zeroed. */
void redacted_capture_deinit(struct redacted_capture *redacted);
