/* Gives the unwinder the names, lines and unwind rules of Go code. */
#pragma once

#include "runtime/go/pclntab.h"
#include "unwind/code_source.h"

/* As in struct code_source. */
void *go_code_open(const struct elf_file *file);
void go_code_close(void *state);
char *go_code_name(void *state, uint64_t address, uint64_t *start);
void go_code_amend_rule(void *state, uint64_t address, const char *symbol, struct arena *arena,
			struct rule *rule);
size_t go_code_lines(void *state, const struct frame *frame, struct source_line *lines,
		     size_t max_lines);

/* The table of the file that a frame is in, or NULL if that is not Go's. */
const struct go_table *go_table_of(const struct frame *frame);
