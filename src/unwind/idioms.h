/* Rules for well-known code that has no call frame information, recognised by its instructions. */
#pragma once

#include "symbols/elf_file.h"
#include "unwind/rule.h"

/* Finds the return from a signal handler, the middle of clone(), an entry point, and the PLT. */
bool idiom_rule(const struct elf_file *file, uint64_t address, struct arena *arena,
		struct rule *rule);
/* Whether the function at `start` has put nothing on the stack by the time it gets to `address`. */
bool idiom_has_no_frame(const struct elf_file *file, uint64_t start, uint64_t address);
/* The rule of a function that has put nothing on the stack. */
struct rule rule_for_frameless(void);
