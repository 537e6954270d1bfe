#include "runtime/v8/functions.h"

#include "base/units.h"
#include "runtime/v8/positions.h"

#define MAX_SOURCE_LENGTH (64 * MIB)
#define MAX_LINES 4000000 /* of all scripts together */

/* From shared-function-info.tq, script.tq and scope-info.tq. No known version differs. */
enum {
	SHARED_DATA = 8,
	INTERPRETER_DATA_BYTECODE = 8,
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ID = 64,
	SCOPE_SLOTS = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_MAX_LISTED_LOCALS = 75, /* from there on, their names are in one table */
	SCOPE_NAME_SLOTS = 3,         /* the name, its variable, and the inferred name */
};

struct script {
	uint64_t id;
	VEC(uint32_t) line_starts; /* of all but the first */
	uint32_t length;
	uint16_t last_character;
	bool is_whole;
};

static void script_destroy(struct script *script)
{
	if (script)
		vec_deinit(&script->line_starts);
	free(script);
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
	map_for_each(entry, &scripts->by_address)
		script_destroy(entry->pointer);
	map_deinit(&scripts->by_address);
	scripts->line_count = 0;
}

static void count_lines(void *context, uint16_t character)
{
	struct script *script = context;

	script->length++;
	if (character == '\n' && script->last_character == '\r')
		script->line_starts.items[script->line_starts.count - 1] = script->length;
	else if ((character == '\n' || character == '\r' || (character | 1) == 0x2029) &&
		 script->line_starts.count < MAX_LINES)
		vec_push(&script->line_starts, script->length);
	script->last_character = character;
}

/* V8 lists a script's lines only once something has asked for one, so they are counted here. */
static const struct script *find_script(const struct v8_heap *heap, struct v8_scripts *scripts,
					uint64_t address)
{
	struct script *script = map_pointer(&scripts->by_address, address);
	uint64_t id = v8_field(heap, address, SCRIPT_ID);

	/* A source that moved as it was read is read again, but not one that was read to no end. */
	if (script && script->id == id && (script->is_whole || script->length > MIB))
		return script;
	if (scripts->line_count > MAX_LINES)
		v8_scripts_deinit(scripts);

	struct map_entry *entry = map_insert(&scripts->by_address, address);

	script_destroy(entry->pointer);
	script = entry->pointer = xcalloc(1, sizeof(*script));
	script->id = id;
	script->is_whole = v8_string_each(heap, v8_field(heap, address, SCRIPT_SOURCE),
					  MAX_SOURCE_LENGTH, count_lines, script) &&
			   script->line_starts.count < MAX_LINES;
	scripts->line_count += script->line_starts.count + sizeof(*script);
	return script;
}

/* 0 if it is not known. */
static uint32_t line_of(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t address,
			int32_t character)
{
	const struct script *script = find_script(heap, scripts, address);
	size_t low = 0, high = script->line_starts.count;

	if (!script->is_whole || character < 0 || (uint32_t)character > script->length)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_starts.items[middle] <= (uint32_t)character)
			low = middle + 1;
		else
			high = middle;
	}

	int64_t line = (int64_t)low + 1 + v8_integer(v8_field(heap, address, SCRIPT_LINE_OFFSET));

	return line > 0 ? line : 0;
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = &heap->layout;

	if (v8_type(heap, shared) != layout->shared_type)
		return 0;

	uint64_t data = v8_field(heap, shared, SHARED_DATA);

	if (v8_type(heap, data) == layout->code_type)
		data = v8_field(heap, data, layout->code_data);
	if (v8_type(heap, data) == layout->interpreter_data_type)
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_type(heap, data) == layout->bytecode_type ? data : 0;
}

/* After a scope's locals come the function's own name and then the inferred one, if it has them. */
static char *name_in_scope(const struct v8_heap *heap, uint64_t scope)
{
	int64_t locals = v8_integer(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	int64_t slot = heap->layout.scope_first_local + locals +
		       (locals < SCOPE_MAX_LISTED_LOCALS ? locals : 1);

	for (int64_t end = slot + SCOPE_NAME_SLOTS; slot < end; slot++) {
		uint64_t word = v8_field(heap, scope, SCOPE_SLOTS + 8 * slot);

		if (v8_is_integer(word))
			continue;
		if (!v8_is_string(heap, word))
			break;

		char *name = v8_text(heap, word);

		if (name)
			return name;
	}
	return NULL;
}

/* Node's own modules and those of packages keep enough of their path for a preset to tell them. */
static const char *module_of(const char *file)
{
	const char *package = NULL;

	if (!strncmp(file, "node:", strlen("node:")))
		return file;
	for (const char *at = file; (at = strstr(at, "/node_modules/")); at++)
		package = at + 1;
	return package ?: basename(file);
}

static int32_t first_character(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t table =
		v8_field(heap, v8_function_bytecode(heap, shared), heap->layout.bytecode_positions);

	return v8_position_at(heap, table, V8_ENTRY_OFFSET).character;
}

uint32_t v8_function_frame(const struct v8_heap *heap, struct v8_scripts *scripts,
			   struct jit_frames *frames, uint64_t shared, int32_t character)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t scope = v8_field(heap, shared, layout->shared_name);
	uint64_t script = v8_field(heap, shared, layout->shared_script);

	if (v8_type(heap, scope) != layout->scope_type ||
	    v8_type(heap, script) != layout->script_type)
		return 0;

	_cleanup_free_ char *function = name_in_scope(heap, scope);
	_cleanup_free_ char *file = v8_text(heap, v8_field(heap, script, SCRIPT_NAME));
	uint32_t first_line = function && character >= 0 ? 0
							 : line_of(heap, scripts, script,
								   first_character(heap, shared));
	uint32_t line = character >= 0 ? line_of(heap, scripts, script, character) : first_line;

	/* Checked last, as all the rest was read through it. */
	if (v8_type(heap, shared) != layout->shared_type)
		return 0;
	if (!function)
		function = file ? xasprintf("(anonymous %s:%u)", basename(file), first_line)
				: xstrdup("(anonymous)");

	bool is_url = file && !strncmp(file, "file:///", strlen("file:///"));
	struct jit_name name = { function, is_url ? file + strlen("file://") : file, line };

	return jit_frames_add_line(frames, &name, file ? module_of(file) : "[eval]");
}
