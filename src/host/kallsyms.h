/* The kernel's symbols. Without the right to see them, every address reads as 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/intern.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kallsyms_entry {
	uint64_t address;
	const char *name; /* within `line` */
	bool is_code, is_bpf;
	char line[1024];
};

/* False at the end of the file, or if that is NULL. */
bool kallsyms_next(FILE *file, struct kallsyms_entry *entry);
bool kallsyms_shows_addresses(void);

/* Addresses by name. Zero-initialise it; the file is read on first use. */
struct kernel_addresses {
	struct intern names;
	struct map addresses; /* by the name's number */
	bool loaded;
};

/* 0 if the address is hidden, or if no function or several have that name. */
uint64_t kernel_address_of(struct kernel_addresses *kernel, const char *name);
void kernel_addresses_deinit(struct kernel_addresses *kernel);
