#include "unwind/object.h"

#include <inttypes.h>

#include "base/pattern.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/plt.h"
#include "unwind/idioms.h"
#include "unwind/infer.h"

struct elf_file *object_debug_file(struct object *object)
{
	if (object->debug || object->debug_sought || !object->file)
		return object->debug;
	object->debug_sought = true;
	object->debug = debug_file_find(object->file, object->path, &object->owner);
	if (!object->debug && object->path[0] == '/')
		object->debug = debuginfod_fetch(&object->store->servers, object->build_id,
						 object->module, object->store->notes);
	return elf_file_use_account(object->debug, object->file->account);
}

/* Sources are asked for in order, so that a debug file is sought only when the others fail. */
static struct symtab *symtab_of(struct object *object, enum symbol_source source)
{
	const struct elf_file *file = object->file;

	if (source < object->symtab_count)
		return &object->symtabs[source];
	if (source == SOURCE_EMBEDDED)
		file = object->embedded = debug_file_embedded(file);
	if (source == SOURCE_DEBUG_FILE)
		file = object->symtabs[SOURCE_SYMTAB].table ? NULL : object_debug_file(object);
	symtab_init(&object->symtabs[source], file,
		    source == SOURCE_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB);
	object->symtab_count++;
	return &object->symtabs[source];
}

static struct cfi *cfi_of(struct object *object, enum cfi_source source)
{
	const struct elf_file *file = object->file;

	if (source < object->cfi_count)
		return object->cfis[source];
	object->cfis[object->cfi_count++] = NULL;
	if (source == CFI_EH_FRAME)
		return object->cfis[source] = cfi_from_eh_frame(file);
	if (object->source && object->source->has_wrong_debug_frame)
		return NULL;
	if (!elf_file_debug_section(file, ".debug_frame"))
		file = object->symtabs[SOURCE_SYMTAB].table ? NULL : object_debug_file(object);
	return object->cfis[source] = file ? cfi_from_debug_frame(file) : NULL;
}

char *object_symbol_name(struct object *object, enum symbol_kind kind, uint64_t address,
			 uint64_t *start)
{
	for (int source = 0; object->file && source < SOURCE_COUNT; source++) {
		_cleanup_free_ char *symbol =
			symtab_name(symtab_of(object, source), kind, address, start);

		if (symbol)
			return demangle_symbol(symbol);
	}
	return NULL;
}

struct sought_symbol {
	uint64_t address, size;
	bool found;
};

/* A search reads whole tables, and a runtime asks for the same names in each of its processes. */
static const struct sought_symbol *seek_symbol(struct object *object, const char *name)
{
	struct map_entry *known = map_insert(&object->sought, intern_text(&object->names, name));
	struct sought_symbol symbol = {};

	if (known->pointer)
		return known->pointer;
	for (int source = 0; !symbol.found && source < SOURCE_COUNT; source++)
		symbol.found =
			symtab_find(symtab_of(object, source), name, &symbol.address, &symbol.size);
	return known->pointer = arena_copy(&object->arena, &symbol, sizeof(symbol));
}

bool object_find_symbol(struct object *object, const char *name, uint64_t *address, uint64_t *size)
{
	const struct sought_symbol *symbol = object->file ? seek_symbol(object, name) : NULL;

	if (!symbol || !symbol->found)
		return false;
	*address = symbol->address;
	*size = symbol->size;
	return true;
}

/* Returns the table that had the rule, if one did. `name` may be NULL. */
static struct cfi *find_rule(struct object *object, uint64_t address, const char *name,
			     struct rule *rule)
{
	struct cfi *found = NULL;

	for (int source = 0; !found && source < CFI_SOURCE_COUNT; source++) {
		struct cfi *cfi = cfi_of(object, source);

		if (cfi && cfi_rule(cfi, address, &object->arena, rule))
			found = cfi;
	}
	if (!found)
		idiom_rule(object->file, address, &object->arena, rule);
	/* The entry point's size is only a guess, which the name of what follows it overrules. */
	if (!found && rule->kind == RULE_ROOT && name && name[0] != '_')
		rule->kind = RULE_FRAME_POINTER;
	if (name && !strcmp(name, "_start"))
		rule->kind = RULE_ROOT;
	rule->starts_threads |= name && pattern_list_matches("clone __clone clone3 __clone3", name);
	return found;
}

static const struct code_source *source_of(struct object *object)
{
	if (object->source_sought)
		return object->source;
	object->source_sought = true;
	registry_for_each(source, code_sources) {
		object->source_state = (*source)->open ? (*source)->open(object->file) : NULL;
		if (object->source_state)
			return object->source = *source;
	}
	return NULL;
}

static char *stub_name(struct object *object, uint64_t address, uint64_t *start)
{
	struct plt_stub stub;
	uint64_t ignored;

	if (!plt_stub_at(object->file, address, &stub))
		return NULL;

	_cleanup_free_ char *name =
		stub.symbol ? demangle_symbol(stub.symbol)
			    : object_symbol_name(object, SYMBOL_CODE, stub.chooser, &ignored);

	free(stub.symbol);
	*start = stub.start;
	return name ? xasprintf("%s@plt", name) : NULL;
}

static char *native_name(struct object *object, uint64_t address, uint64_t *start)
{
	uint64_t known_start;
	const char *known =
		infer_suits(object->file) ? idiom_name(object->file, address, &known_start) : NULL;
	char *name = object_symbol_name(object, SYMBOL_CODE, address, start);

	/* A label inside musl's assembly is no name for it. */
	if (!known || (name && *start != address))
		return name ?: stub_name(object, address, start);
	free(name);
	*start = known_start;
	return xstrdup(known);
}

/* Fills in the rule, and returns the name if there is one. */
static char *describe(struct object *object, struct site *site, uint64_t *start)
{
	uint64_t address = site->frame.address;
	const struct code_source *source = source_of(object);
	char *name = source ? source->name(object->source_state, address, start) : NULL;
	bool is_native = !name;

	if (is_native)
		name = native_name(object, address, start);

	struct cfi *cfi = find_rule(object, address, name, &site->rule);
	uint64_t symbol_start;

	if (name && site->rule.kind == RULE_FRAME_POINTER &&
	    idiom_has_no_frame(object->file, *start, address))
		site->rule = rule_for_frameless();
	/* A runtime may mark a function of its own as entered by a signal, and that keeps its name.
	 */
	bool is_trampoline = site->rule.is_signal_frame;

	if (source && source->amend_rule)
		source->amend_rule(object->source_state, address, name, &object->arena,
				   &site->rule);
	site->lacks_table =
		is_native && site->rule.kind == RULE_FRAME_POINTER && infer_suits(object->file);
	site->has_symbol = name;
	if (is_trampoline) {
		*start = address;
		free(name);
		return xstrdup("[signal]");
	}
	/* musl's _start has neither a size nor an entry in a table. */
	if (!name && !cfi && site->rule.kind == RULE_ROOT && idiom_is_entry(object->file, address))
		return object_symbol_name(object, SYMBOL_CODE, object->file->header.e_entry, start);
	if (name || !cfi || !cfi_entry_start(cfi, address, start))
		return name;
	/* A symbol without a size is as long as the table's entry that starts with it. */
	name = object_symbol_name(object, SYMBOL_CODE, *start, &symbol_start);
	if (name && symbol_start == *start && address > *start) {
		_cleanup_free_ char *sized =
			object_symbol_name(object, SYMBOL_CODE, *start + 1, &symbol_start);

		if (!sized)
			return name;
	}
	free(name);
	return NULL;
}

static struct site *make_site(struct object *object, uint64_t offset)
{
	struct site *site = arena_alloc(&object->arena, sizeof(*site));
	_cleanup_free_ char *name = NULL;

	site->frame = (struct frame){ .module = object->module,
				      .build_id = object->build_id,
				      .address = offset,
				      .kind = FRAME_NATIVE,
				      .object = object };

	bool is_code =
		object->file && elf_file_code_address(object->file, offset, &site->frame.address);
	uint64_t start = site->frame.address;

	if (is_code && elf_file_is_unchanged(object->file))
		name = describe(object, site, &start);
	if (object->account.refused)
		notes_add(
			object->store->notes,
			"the tables of %s do not fit in the memory that is set aside for them, so "
			"its frames may lack names and end their stacks; record fewer programs",
			object->path);
	if (!name)
		name = xasprintf("%s+0x%" PRIx64, object->module, start);
	site->frame.name = intern_get(&object->names, intern_text(&object->names, name));
	site->frame.function_offset = site->frame.address - start;
	return site;
}

static struct site *site_at(struct object *object, uint64_t offset)
{
	struct site *site = map_pointer(&object->sites, offset);

	if (!site) {
		site = make_site(object, offset);
		map_insert(&object->sites, offset)->pointer = site;
	}
	return site;
}

const struct site *object_site(struct object *object, uint64_t offset)
{
	return site_at(object, offset);
}

const struct rule *object_inferred_rule(struct object *object, uint64_t offset, bool is_return)
{
	struct site *site = site_at(object, offset);
	const struct frame *frame = &site->frame;
	const struct code_place place = {
		.pc = frame->address + is_return,
		.function = site->has_symbol ? frame->address - frame->function_offset : 0,
		.is_return = is_return,
	};
	struct rule rule;

	if (site->inferred[is_return])
		return site->inferred[is_return];
	if (!object->file || !infer_rule(object->file, place, &object->arena, &rule))
		return site->inferred[is_return] = &site->rule;
	return site->inferred[is_return] =
		       (const struct rule *)arena_copy(&object->arena, &rule, sizeof(rule));
}

bool object_may_return_after(struct object *object, uint64_t offset)
{
	struct site *site = site_at(object, offset);

	if (!site->call_checked)
		site->follows_call =
			!object->file || infer_follows_call(object->file, site->frame.address + 1);
	site->call_checked = true;
	return site->follows_call || site->rule.is_signal_frame;
}

size_t object_source_lines(struct object *object, const struct frame *frame,
			   struct object_lines *last, struct source_line *lines, size_t max_lines)
{
	size_t count =
		object->source && object->source->lines
			? object->source->lines(object->source_state, frame, lines, max_lines)
			: 0;

	if (count)
		return count;
	if (last->object != object) {
		const struct elf_file *file =
			object->file && elf_file_is_unchanged(object->file) ? object->file : NULL;

		if (file && !elf_file_debug_section(file, ".debug_info"))
			file = object_debug_file(object);
		line_table_load(&last->table, file, object->path, &object->owner);
		last->object = object;
	}
	return line_table_find(&last->table, frame->address, frame->name, lines, max_lines);
}

void object_lines_deinit(struct object_lines *lines)
{
	line_table_deinit(&lines->table);
	lines->object = NULL;
}

void object_close(struct object *object)
{
	if (object->source)
		take_ptr(&object->source)->close(object->source_state);
	while (object->symtab_count)
		symtab_deinit(&object->symtabs[--object->symtab_count]);
	while (object->cfi_count) {
		struct cfi *cfi = object->cfis[--object->cfi_count];

		if (cfi)
			cfi_destroy(cfi);
	}
	elf_file_destroyp(&object->file);
	elf_file_destroyp(&object->embedded);
	elf_file_destroyp(&object->debug);
	object->file = object->embedded = object->debug = NULL;
	table_account_clear(&object->account);
}
