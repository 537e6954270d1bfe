/* Presets: rules, kept in data files, that say what a runtime's frames mean. */
#pragma once

#include "base/wait_kind.h"
#include "capture/capture.h"

enum rule_type {
	RULE_DETECT,
	RULE_LIBRARY,
	RULE_LIBRARY_MODULE,
	RULE_WRAPPER, /* the program's own, but it only waits on its caller's behalf */
	RULE_KIND,
	RULE_FUTEX,    /* as RULE_KIND, but by the name of the futex */
	RULE_IDLENESS, /* idle or busy, for the function that waits and the library below it */
	RULE_IDLENESS_UNDER, /* likewise, from anywhere in the stack */
	RULE_IDLENESS_CALL,  /* likewise, by the text "CALLER > CALLEE" */
	RULE_THREAD,
	RULE_LONG_POLL, /* an event loop that parks requests only by design */
	RULE_IGNORED,   /* of an earlier release, whose presets still load */
	RULE_TYPE_COUNT,
};

enum rule_hint {
	HINT_NONE,
	HINT_IDLE,
	HINT_BUSY,
};

struct preset_rule {
	const char *pattern;
	const char *label;  /* RULE_KIND: what to call the resource, or NULL */
	const char *advice; /* RULE_KIND and busy-under: what to do about it, or NULL */
	uint32_t preset;    /* an index into the rule set's names */
	uint8_t type;
	uint8_t hint;
	uint8_t kind, operation;
	bool of_condition; /* it holds only for a wait on a condition variable */
	bool pooled;       /* all waits with its label are one finding, whoever makes them */
};

/* Zero-initialise it. */
struct rules {
	VEC(struct preset_rule) of_type[RULE_TYPE_COUNT]; /* the user's first */
	VEC(const char *) presets;                        /* the names of those in force */
	struct arena arena;
};

/*
 * Each of `wanted` is a preset's name, a file's path, or "none". Unless it holds a name or "none",
 * the presets that recognise the capture are chosen too; a NULL capture only checks for errors.
 */
struct error *rules_load(struct rules *rules, const struct capture *capture,
			 const char *const *wanted, size_t count);
void rules_deinit(struct rules *rules);

/* The first rule of the type that matches, or NULL. */
const struct preset_rule *rules_match(const struct rules *rules, enum rule_type type,
				      const char *text);
