#include "bcc/kernel_addresses.h"

static void load(struct kernel_addresses *kernel)
{
	_cleanup_fclose_ FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	kernel->loaded = true;
	while (file && fgets(line, sizeof(line), file)) {
		char *type;
		uint64_t address = strtoull(line, &type, 16);

		if (strlen(type) < sizeof(" t "))
			continue;

		const char *name = type + strlen(" t ");
		size_t known = intern_count(&kernel->names);
		uint32_t number = intern_bytes(&kernel->names, name, strcspn(name, "\t\n"));

		map_insert(&kernel->addresses, number)->value = number > known ? address : 0;
	}
}

uint64_t kernel_address_of(struct kernel_addresses *kernel, const char *name)
{
	if (!kernel->loaded)
		load(kernel);
	return map_value(&kernel->addresses, intern_find(&kernel->names, name, strlen(name)));
}

void kernel_addresses_deinit(struct kernel_addresses *kernel)
{
	intern_deinit(&kernel->names);
	map_deinit(&kernel->addresses);
}
