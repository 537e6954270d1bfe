/* An ELF file as a process has loaded it. host/memory.h reads what its addresses hold. */
#pragma once

#include "unwind/space.h"

/* `object->file` gives its sections. Valid until the unwinder next advances: keep addresses. */
struct module {
	struct object *object;
	uint64_t bias;      /* what is added to the file's own addresses */
	uint64_t mapped_ns; /* 0 if that was before we looked */
};

/* Steps through the open modules in order of address. Start with `*position` at 0. */
bool module_next(const struct space *space, size_t *position, struct module *out);
/* Where a function or variable is in the process. Slow: keep the answer. `size` may be NULL. */
bool module_find_symbol(const struct module *module, const char *name, uint64_t *address,
			uint64_t *size);
