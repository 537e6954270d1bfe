#include "unwind/kernel.h"

#include "base/units.h"
#include "host/kallsyms.h"
#include "host/signals.h"
#include "symbols/demangle.h"

/* kallsyms has no sizes, so a symbol runs to the next, but not across a gap between modules. */
#define MAX_FUNCTION_BYTES (64 * KIB)

enum role {
	ROLE_UNKNOWN, /* no code that we know */
	ROLE_PLAIN,
	ROLE_TRACING,
	ROLE_INTERRUPT_ENTRY,
};

struct kernel_site {
	struct frame frame;
	enum role role;
};

static const struct kernel_site unknown_site = {
	.frame = { .name = "[kernel]", .module = "[kernel]", .build_id = "", .kind = FRAME_KERNEL },
};

static enum role role_by_name(const char *name)
{
	static const struct {
		const char *prefix;
		enum role role;
	} roles[] = {
		{ "bpf_trace_run", ROLE_TRACING },
		{ "__bpf_trace_", ROLE_TRACING },
		{ "__traceiter_", ROLE_TRACING },
		{ "__probestub_", ROLE_TRACING },
		{ "perf_trace_", ROLE_TRACING },
		{ "trace_call_bpf", ROLE_TRACING },
		{ "bpf_get_stack", ROLE_TRACING },
		{ "__bpf_get_stack", ROLE_TRACING },
		{ "kprobe_perf_func", ROLE_TRACING },
		{ "kprobe_dispatcher", ROLE_TRACING },
		{ "kprobe_ftrace_handler", ROLE_TRACING },
		{ "kprobe_int3_handler", ROLE_TRACING },
		{ "kprobe_breakpoint_handler", ROLE_TRACING },
		{ "aggr_pre_handler", ROLE_TRACING },
		{ "opt_pre_handler", ROLE_TRACING },
		{ "optimized_callback", ROLE_TRACING },
		{ "ftrace_regs_call", ROLE_TRACING },
		{ "ftrace_trampoline", ROLE_TRACING },
		{ "asm_sysvec_", ROLE_INTERRUPT_ENTRY },
		{ "asm_common_interrupt", ROLE_INTERRUPT_ENTRY },
		{ "el1h_64_irq", ROLE_INTERRUPT_ENTRY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!strncmp(name, roles[i].prefix, strlen(roles[i].prefix)))
			return roles[i].role;
	return ROLE_PLAIN;
}

static void add_symbol(struct kernel_names *kernel, const struct kallsyms_entry *entry)
{
	struct kernel_symbol symbol = { .address = entry->address };
	const char *name = entry->name;
	size_t length = strlen(name);

	if (!symbol.address)
		return;
	/* Padding before each function has a symbol too, which doubles the table. */
	if (!strncmp(name, "__pfx_", 6) || !strncmp(name, "__cfi_", 6) || name[0] == '$')
		return;
	if (entry->is_code && strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0)
		symbol.role = entry->is_bpf ? ROLE_TRACING : ROLE_PLAIN;
	else if (!kernel->symbols.count || !kernel->symbols.items[kernel->symbols.count - 1].role)
		return; /* Of a run of data, only the first symbol is needed, to end the code. */
	if (symbol.role == ROLE_PLAIN) {
		symbol.name_offset = kernel->names.count;
		vec_reserve(&kernel->names, kernel->names.count + length + 1);
		memcpy(kernel->names.items + kernel->names.count, name, length + 1);
		kernel->names.count += length + 1;
	}
	vec_push(&kernel->symbols, symbol);
}

/* Of aliases, the one listed last wins: markers such as __sched_text_start come before it. */
DEFINE_ORDER_THEN(compare_symbols, struct kernel_symbol, address, name_offset)

static void *read_symbols(void *context)
{
	struct kernel_names *kernel = context;
	_cleanup_fclose_ FILE *file = fopen(kernel->path ?: KALLSYMS_PATH, "re");

	for (struct kallsyms_entry entry; kallsyms_next(file, &entry);)
		add_symbol(kernel, &entry);
	vec_sort(&kernel->symbols, compare_symbols);
	return NULL;
}

void kernel_names_read_ahead(struct kernel_names *kernel)
{
	kernel->reading = start_quiet_thread(&kernel->reader, read_symbols, kernel) == 0;
}

static void load(struct kernel_names *kernel)
{
	if (kernel->reading)
		pthread_join(kernel->reader, NULL);
	else
		read_symbols(kernel);
	kernel->reading = false;
	kernel->loaded = true;
	if (!kernel->symbols.count)
		notes_add(
			kernel->notes,
			"kernel symbols are hidden, so kernel stacks show as [kernel]; run it with "
			"sudo or add CAP_SYSLOG, with the sysctl kernel.kptr_restrict below 2");
}

static bool is_section_marker(const char *name)
{
	return strstr(name, "_text_start") || strstr(name, "_text_end");
}

static const struct kernel_symbol *find_symbol(const struct kernel_names *kernel, uint64_t address)
{
	const struct kernel_symbol *symbols = kernel->symbols.items;
	size_t after = vec_upper_bound(&kernel->symbols, address, address);

	if (!after || address - symbols[after - 1].address >= MAX_FUNCTION_BYTES)
		return NULL;

	const struct kernel_symbol *symbol = &symbols[after - 1];

	while (symbol > symbols && symbol[-1].address == symbol->address &&
	       symbol->role == ROLE_PLAIN &&
	       is_section_marker(kernel->names.items + symbol->name_offset))
		symbol--;
	return symbol;
}

static const struct kernel_site *site_at(struct kernel_names *kernel, uint64_t address)
{
	struct map_entry *entry = map_insert(&kernel->sites, address);

	if (entry->pointer)
		return entry->pointer;

	const struct kernel_symbol *symbol = find_symbol(kernel, address);
	struct kernel_site *site = arena_alloc(&kernel->arena, sizeof(*site));

	*site = unknown_site;
	site->role = symbol ? symbol->role : ROLE_UNKNOWN;
	if (symbol && symbol->role == ROLE_PLAIN) {
		_cleanup_free_ char *name =
			demangle_symbol(kernel->names.items + symbol->name_offset);

		site->frame.name = arena_strdup(&kernel->arena, name);
		site->frame.function_offset = address - symbol->address;
		site->role = role_by_name(name);
	}
	return entry->pointer = site;
}

void kernel_names_unwind(struct kernel_names *kernel, const uint64_t *addresses, size_t count,
			 struct unwound *out)
{
	/* What a hook called is hidden with it, but not an interrupt that arrived meanwhile. */
	size_t settled = 0;

	out->end = STACK_WHOLE;
	out->depth = 0;
	if (count && !kernel->loaded)
		load(kernel);
	for (size_t i = 0; i < count && out->depth < UNWIND_MAX_DEPTH && addresses[i]; i++) {
		const struct kernel_site *site = site_at(kernel, addresses[i] - (i > 0));

		if (site->role == ROLE_TRACING) {
			out->depth = settled;
			continue;
		}
		if (site->role == ROLE_UNKNOWN) {
			site = &unknown_site;
			if (out->depth && out->frames[out->depth - 1] == &site->frame)
				continue;
		}
		out->stack_pointers[out->depth] = 0;
		out->frames[out->depth++] = &site->frame;
		if (site->role == ROLE_INTERRUPT_ENTRY)
			settled = out->depth;
	}
}

void kernel_names_trim(struct kernel_names *kernel)
{
	map_deinit(&kernel->sites);
	arena_deinit(&kernel->arena);
	kernel->arena = (struct arena){};
}

void kernel_names_deinit(struct kernel_names *kernel)
{
	if (kernel->reading)
		pthread_join(kernel->reader, NULL);
	kernel_names_trim(kernel);
	vec_deinit(&kernel->symbols);
	vec_deinit(&kernel->names);
}
