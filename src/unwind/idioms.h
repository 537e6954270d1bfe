/* Rules for well-known code that has no call frame information, recognised by its instructions. */
#pragma once

#include "symbols/elf_file.h"
#include "unwind/rule.h"

/* Finds the return from a signal handler, the middle of clone(), an entry point, and the PLT. */
bool idiom_rule(const struct elf_file *file, uint64_t address, struct arena *arena,
		struct rule *rule);
/* Whether the address is just after the entry point, whose size is a guess. */
bool idiom_is_entry(const struct elf_file *file, uint64_t address);
/* Names musl's system call that can be cancelled, which tells its waits from glibc's; or NULL. */
const char *idiom_name(const struct elf_file *file, uint64_t address, uint64_t *start);
/* Whether the function at `start` has put nothing on the stack by the time it gets to `address`. */
bool idiom_has_no_frame(const struct elf_file *file, uint64_t start, uint64_t address);
/* The rule of a function that has put nothing on the stack. */
struct rule rule_for_frameless(void);
