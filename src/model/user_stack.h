/* What a user stack says of a wait: whose code made it, and which rules of the presets apply. */
#pragma once

#include "model/preset.h"

/*
 * A stack ends in its "site", the innermost of the program's own frames, and the library frames
 * below that. A rule for these frames describes the wait; one further out may be for a mere caller.
 */
struct user_facts {
	const struct preset_rule
		*kind; /* the outermost at or below the site, but a lock above all */
	const struct preset_rule *idleness;     /* the outermost at or below the site */
	const struct preset_rule *under;        /* the innermost in the whole stack */
	const struct preset_rule *of_condition; /* becomes `kind` if a condition wait follows */
	uint32_t site;                          /* the stack that ends in the site, or 0 */
	bool truncated;
	bool own; /* the leaf is the program's own */
};

/* By stack id. The caller frees it. */
struct user_facts *user_facts_create(const struct capture *capture, const struct rules *rules);

/* False for "module+0x1234" and for markers such as "[unknown]". */
bool frame_is_named(const struct capture_frame *frame);
bool frame_is_libc(const struct capture_frame *frame);

static inline const struct capture_frame *stack_leaf(const struct capture *capture, uint32_t stack)
{
	return &capture->frames.items[capture->stacks.items[stack].frame];
}
