/*
 * Lets a language runtime say what it knows of a file's code, as Go does in .gopclntab. A source is
 * one static const struct and `REGISTER(code_sources, it);`. The first to accept a file has it.
 */
#pragma once

#include "base/registry.h"
#include "unwind/object.h"

struct code_source {
	/* Returns the source's state for this file, or NULL if it is none of its kind. */
	void *(*open)(struct object *object);
	void (*close)(void *state);
	/*
	 * Called once for each address, as the file counts them, before any symbol table. Returns
	 * the function's name, which the caller frees, and sets `start`; or NULL.
	 */
	char *(*name)(void *state, uint64_t address, uint64_t *start);
	/* Optional. May change the rule that was found. Recipes may be kept in `arena`. */
	void (*amend_rule)(void *state, uint64_t address, struct arena *arena, struct rule *rule);
	/* Optional. As unwinder_source_lines(); after 0, DWARF is tried. */
	size_t (*lines)(void *state, const struct frame *frame, struct source_line *lines,
			size_t max_lines);
};

DECLARE_REGISTRY(code_sources, struct code_source);
