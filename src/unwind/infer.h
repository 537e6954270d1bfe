/* Unwind rules for code that has no table, worked out from its instructions. x86-64 only. */
#pragma once

#include "symbols/elf_file.h"
#include "unwind/rule.h"

struct code_place {
	uint64_t pc;
	uint64_t function; /* where a symbol says that it starts, or 0 */
	bool is_return;    /* the pc is a return address */
};

/*
 * Whether the file has compiled code without tables. Elsewhere the gaps in a table are assembly,
 * which keeps to no calling convention and is better left to frame pointers.
 */
bool infer_suits(const struct elf_file *file);
/* The rule points into `arena`. False leaves it as it was. */
bool infer_rule(const struct elf_file *file, struct code_place place, struct arena *arena,
		struct rule *rule);
/* Whether the instruction that ends just before `address` can be a call. */
bool infer_follows_call(const struct elf_file *file, uint64_t address);
