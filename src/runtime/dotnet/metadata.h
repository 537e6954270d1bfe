/* The names in an assembly's metadata, which is read in place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	METADATA_TABLES = 64
};

struct metadata {
	pid_t tid;
	uint64_t strings;
	uint8_t wide_heaps;
	uint32_t row_counts[METADATA_TABLES], row_sizes[METADATA_TABLES];
	uint64_t tables[METADATA_TABLES];
};

bool metadata_init(struct metadata *metadata, pid_t tid, uint64_t root);
/* Such as "Shop.dll", or NULL. Free it. */
char *metadata_module_name(const struct metadata *metadata);
/* Such as "Shop.Cart+Line::Add" for a row of the MethodDef table, or NULL. Free it. */
char *metadata_method_name(const struct metadata *metadata, uint32_t row);
