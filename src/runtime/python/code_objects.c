#include "runtime/python/code_objects.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"
#include "runtime/python/lines.h"

#define OBJECT_FLAGS (0xffffULL << 48) /* from 3.14, in the word of the reference count */

enum {
	MAX_LINE_TABLE_BYTES = 256 * KIB,
	MAX_KEPT_BYTES = 8 * MIB, /* a program may compile code without end */
};

struct code_object {
	char *name, *file;
	struct python_lines lines;
	uint8_t table[];
};

static struct code_object *code_object_create(const struct code_objects *codes, uint32_t first_line,
					      size_t table_size, bool cut)
{
	struct code_object *code = xcalloc(1, sizeof(*code) + table_size);

	code->lines = (struct python_lines){ code->table, table_size, first_line,
					     codes->heap->offsets.line_format, cut };
	return code;
}

static void code_object_destroy(struct code_object *code)
{
	free(code->name);
	free(code->file);
	free(code);
}
DEFINE_CLEANUP(struct code_object *, code_object_destroy)

/* A freed object keeps most of its bytes, but the allocator's link takes its first word. */
static bool is_referenced(const struct python_layout *layout, const uint64_t *header)
{
	uint64_t count = header[0] & ~OBJECT_FLAGS;

	/* Without the GIL, its own thread and the others count apart, the others above two flags.
	 */
	if (layout->header_extra)
		return header[1] >> 32 || header[2] >> 2;
	return count && count <= UINT32_MAX;
}

/* Leaves the code object's fields in the cursor. */
static bool read_live_code(const struct code_objects *codes, pid_t pid,
			   const struct python_frame *frame, struct python_cursor *cursor)
{
	const struct python_layout *layout = &codes->heap->process->layout.python;
	uint64_t header[4];

	runtime_read(pid, frame->code, header, sizeof(header));
	return is_referenced(layout, header) &&
	       header[object_start(layout, PYTHON_OBJECT_TYPE) / 8] ==
		       codes->heap->offsets.code_type &&
	       frame->fingerprint == python_fingerprint(layout, pid, frame->code, cursor);
}

static struct code_object *read_code(const struct code_objects *codes, pid_t pid,
				     const struct python_frame *frame)
{
	const struct python_layout *layout = &codes->heap->process->layout.python;
	struct python_cursor fields;

	if (!read_live_code(codes, pid, frame, &fields))
		return NULL;

	uint64_t table = object_start(layout, python_code_field(&fields, layout->code_lines));
	uint64_t length = runtime_read_word(pid, table + PYTHON_OBJECT_BODY);
	size_t size = MIN(length, MAX_LINE_TABLE_BYTES);
	_cleanup_(code_object_destroyp) struct code_object *code = code_object_create(
		codes, python_code_field(&fields, layout->code_first_line), size, size < length);

	code->name = string_read(layout, pid, python_code_field(&fields, layout->code_name));
	code->file = string_read(layout, pid, python_code_field(&fields, layout->code_file));
	/* If it still lives, so did its strings while they were read. */
	if (!code->name || !code->file ||
	    !runtime_read(pid, table + PYTHON_BYTES_DATA, code->table, size) ||
	    !read_live_code(codes, pid, frame, &fields))
		return NULL;
	return take_ptr(&code);
}

static uint64_t key_of(const struct python_frame *frame)
{
	return hash_number(frame->code) ^ frame->fingerprint;
}

static const struct code_object *keep(struct code_objects *codes, const struct python_frame *frame,
				      uint64_t globals, struct code_object *code)
{
	char *qualified = codes->heap->offsets.function_code && globals
				  ? methods_qualified_name(&codes->methods, codes->heap, globals,
							   frame->code, code->name)
				  : NULL;

	if (qualified) {
		free(code->name);
		code->name = qualified;
	}
	if (codes->bytes > MAX_KEPT_BYTES)
		code_objects_deinit(codes);
	codes->bytes += sizeof(*code) + code->lines.size + strlen(code->name) + strlen(code->file);
	return map_insert(&codes->known, key_of(frame))->pointer = code;
}

static const struct code_object *find_code(struct code_objects *codes,
					   const struct python_frame *frame, uint64_t globals)
{
	const struct runtime_process *process = codes->heap->process;
	struct code_object *code = map_pointer(&codes->known, key_of(frame));

	if (code)
		return code;
	/* A child that has exited had most of its code from its parent. */
	code = read_code(codes, process->pid, frame)
		       ?: read_code(codes, process->parent_pid, frame);
	return code ? keep(codes, frame, globals, code) : NULL;
}

static char *copied_text(const struct python_text *text)
{
	char converted[4 * PYTHON_TEXT_BYTES + 1];

	if (!text->width || text->width > 4 || text->length > PYTHON_TEXT_BYTES / text->width)
		return NULL;
	python_text_to_utf8(text->characters, text->length, text->width, converted);
	return xstrdup(converted);
}

void code_objects_take_copy(struct code_objects *codes, const struct python_code_copy *copy)
{
	const struct python_frame frame = { copy->code, copy->fingerprint, 0 };
	size_t size = MIN(copy->table_size, sizeof(copy->table));

	if (map_find(&codes->known, key_of(&frame)))
		return;

	_cleanup_(code_object_destroyp) struct code_object *code =
		code_object_create(codes, copy->first_line, size, !copy->table_is_whole);

	memcpy(code->table, copy->table, size);
	code->name = copied_text(&copy->name);
	code->file = copied_text(&copy->file);

	bool named = code->name && code->file;

	/* What did not fit in the copy may still be there to read. */
	if ((!named || code->lines.cut) && find_code(codes, &frame, copy->globals))
		return;
	if (named)
		keep(codes, &frame, copy->globals, take_ptr(&code));
}

void code_objects_meet(struct code_objects *codes, const struct python_cursor *cursor)
{
	find_code(codes, &(struct python_frame){ cursor->code, cursor->fingerprint, 0 },
		  cursor->globals);
}

/* The files of asyncio keep their folder, or its tasks.py could not be told from a program's. */
static const char *module_of(const char *file)
{
	const char *slash = strrchr(file, '/');

	if (!slash)
		return file;
	return fnmatch("*/python3*/asyncio/*", file, 0) || strstr(file, "-packages/")
		       ? slash + 1
		       : strstr(file, "/asyncio/") + 1;
}

const struct frame *code_objects_frame(struct code_objects *codes, const struct python_frame *frame)
{
	struct frame_store *store = codes->heap->process->frames;
	/* The top bit keeps it apart from the addresses that are the other keys. */
	uint64_t key = hash_number(hash_number(frame->code ^ (uintptr_t)codes) +
				   map_pair(frame->fingerprint, frame->offset)) |
		       1ULL << 63;
	const struct frame *named = map_pointer(&store->memos, key);
	const struct code_object *code = named ? NULL : find_code(codes, frame, 0);

	if (!code)
		return named;

	uint32_t line = python_line(&code->lines, frame->offset);

	named = frame_store_interpreted(store, code->name, module_of(code->file), code->file, line);
	map_insert(&store->memos, key)->pointer = (void *)named;
	return named;
}

void code_objects_deinit(struct code_objects *codes)
{
	map_for_each(entry, &codes->known)
		code_object_destroy(entry->pointer);
	map_deinit(&codes->known);
	methods_deinit(&codes->methods);
	codes->bytes = 0;
}
