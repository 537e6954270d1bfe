#include "host/kallsyms.h"

/* "ADDRESS TYPE NAME", and a tab and "[MODULE]" outside the kernel proper. */
bool kallsyms_next(FILE *file, struct kallsyms_entry *entry)
{
	while (file && fgets_unlocked(entry->line, sizeof(entry->line), file)) {
		char *at;

		entry->address = strtoull(entry->line, &at, 16);
		if (strnlen(at, sizeof(" t ")) < sizeof(" t "))
			continue;

		char *name = at + strlen(" t "), *end = name + strcspn(name, "\t\n");

		entry->name = name;
		entry->is_code = strchr("tTwW", at[1]);
		entry->is_bpf = !strncmp(end, "\t[bpf]", strlen("\t[bpf]"));
		*end = '\0';
		return true;
	}
	return false;
}

bool kallsyms_shows_addresses(void)
{
	_cleanup_fclose_ FILE *file = fopen(KALLSYMS_PATH, "re");

	/* Per-CPU symbols come first, and some of them really are at 0. */
	for (struct kallsyms_entry entry; kallsyms_next(file, &entry);)
		if (entry.is_code)
			return entry.address != 0;
	return false;
}

static void load(struct kernel_addresses *kernel)
{
	_cleanup_fclose_ FILE *file = fopen(KALLSYMS_PATH, "re");

	kernel->loaded = true;
	for (struct kallsyms_entry entry; kallsyms_next(file, &entry);) {
		size_t known = intern_count(&kernel->names);
		uint32_t number = intern_text(&kernel->names, entry.name);

		map_insert(&kernel->addresses, number)->value = number > known ? entry.address : 0;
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
