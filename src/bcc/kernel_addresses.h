/* Where the kernel's functions are. A capture holds only their names. */
#pragma once

#include "base/intern.h"

/* Zero-initialise it. /proc/kallsyms is read on first use. */
struct kernel_addresses {
	struct intern names;
	struct map addresses; /* by the name's number */
	bool loaded;
};

/* 0 if the address is hidden, or if no function or several have that name. */
uint64_t kernel_address_of(struct kernel_addresses *kernel, const char *name);
void kernel_addresses_deinit(struct kernel_addresses *kernel);
