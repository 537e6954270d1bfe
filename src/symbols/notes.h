/* What the user should know about missing names, each thing once. Zero-initialise it. */
#pragma once

#include "base/intern.h"

struct notes {
	struct intern topics;
	VEC(uint32_t) counts; /* by topic */
	struct intern texts;
	uint32_t taken;
};

/* Only the first few texts of one format are kept: a thousand processes may share one problem. */
_printf_(2, 3) void notes_add(struct notes *notes, const char *format, ...);
/* The oldest text not yet taken, or NULL. Free it. */
char *notes_take(struct notes *notes);
void notes_deinit(struct notes *notes);
