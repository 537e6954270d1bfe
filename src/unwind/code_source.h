/* What a language runtime knows of a file's code. The first to accept a file has it. */
#pragma once

#include "base/registry.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

struct code_source {
	/* Returns the source's state for this file, or NULL if it is none of its kind. */
	void *(*open)(const struct elf_file *file);
	void (*close)(void *state);
	/*
	 * Called once for each address, as the file counts them, before any symbol table. Returns
	 * the function's name, which the caller frees, and sets `start`; or NULL.
	 */
	char *(*name)(void *state, uint64_t address, uint64_t *start);
	/* Optional. May change the rule that was found. `name` may be NULL. Recipes may be kept in
	 * `arena`. */
	void (*amend_rule)(void *state, uint64_t address, const char *name, struct arena *arena,
			   struct rule *rule);
	/* Optional. As unwinder_source_lines(); after 0, DWARF is tried. */
	size_t (*lines)(void *state, const struct frame *frame, struct source_line *lines,
			size_t max_lines);
	bool has_wrong_debug_frame; /* so that table is not read */
};

DECLARE_REGISTRY(code_sources, struct code_source);
