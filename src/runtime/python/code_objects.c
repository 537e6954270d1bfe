#include "runtime/python/code_objects.h"

#include <sys/param.h>

#include "base/cursor.h"
#include "base/units.h"
#include "bpf/runtime/python_walk.h"
#include "runtime/outside.h"

#define OBJECT_FLAGS (0xffffULL << 48) /* from 3.14, in the word of the reference count */

enum {
	MAX_CHARACTERS = 512,
	MAX_LINE_TABLE_BYTES = 256 * KIB,
	MAX_KEPT_BYTES = 8 * MIB, /* a program may compile code without end */
	BYTES_DATA = 32,
	STRING_IS_COMPACT = 1 << 5,
	STRING_IS_ASCII = 1 << 6,
};

/* The kinds of entry in a table of lines. Those below the first keep the line. */
enum {
	ENTRY_ONE_LINE = 10, /* to 12: it moves by 0, 1 or 2 */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG = 14,
	ENTRY_NO_LINE = 15,
};

/* The start of a str, and up to `length` that of a bytes. */
struct object_header {
	uint64_t references, type, length, hash;
	uint8_t state;
};

struct code_object {
	char *name, *file;
	uint32_t first_line;
	size_t table_size;
	uint8_t table[];
};

static int64_t signed_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 63) << shift;
		if (!(byte & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

uint32_t python_line(const uint8_t *table, size_t size, uint32_t first_line, int32_t offset)
{
	struct cursor cursor = cursor_over(table, size);
	uint32_t line = first_line;

	for (int64_t end = 0; end <= offset && cursor_left(&cursor);) {
		uint8_t start = cursor_u8(&cursor), kind = start >> 3 & 15;

		/* Only the first byte of an entry has its top bit set. */
		if (!(start & 0x80))
			continue;
		if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
			line += signed_varint(&cursor);
		else if (kind >= ENTRY_ONE_LINE && kind != ENTRY_NO_LINE)
			line += kind - ENTRY_ONE_LINE;
		end += 2L * ((start & 7) + 1);
	}
	return line;
}

void python_text_to_utf8(const uint8_t *characters, size_t count, size_t width, char *out)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	for (size_t i = 0; i < count; i++) {
		uint32_t point = 0;

		memcpy(&point, characters + i * width, width);
		point = point && point <= 0x10ffff ? point : '?';

		int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*out++ = (char)(leads[more] | point >> 6 * more);
		while (more--)
			*out++ = (char)(0x80 | (point >> 6 * more & 63));
	}
	*out = '\0';
}

static char *read_string(const struct code_objects *codes, pid_t pid, uint64_t address)
{
	struct object_header header;
	uint8_t characters[4 * MAX_CHARACTERS];
	char text[4 * MAX_CHARACTERS + 1];

	runtime_read(pid, address, &header, sizeof(header));

	size_t width = header.state >> 2 & 7, count = MIN(header.length, MAX_CHARACTERS);

	address += header.state & STRING_IS_ASCII ? codes->objects.ascii_size
						  : codes->objects.compact_size;
	if (!(header.state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
	    !runtime_read(pid, address, characters, count * width))
		return NULL;
	python_text_to_utf8(characters, count, width, text);
	return xstrdup(text);
}

static void code_object_destroy(struct code_object *code)
{
	free(code->name);
	free(code->file);
	free(code);
}
DEFINE_CLEANUP(struct code_object *, code_object_destroy)

/* A freed object keeps most of its bytes, but the allocator's link takes its count's place. */
static bool read_live_code(const struct code_objects *codes, pid_t pid,
			   const struct python_frame *frame,
			   uint64_t words[PYTHON_MAX_CODE_BYTES / 8], uint32_t *first_line)
{
	const struct python_layout *layout = &codes->process->layout.python;

	runtime_read(pid, frame->code, words, layout->code_instructions);
	memcpy(first_line, (const char *)words + layout->code_first_line, sizeof(*first_line));

	uint64_t references = words[0] & ~OBJECT_FLAGS;

	return references && references <= UINT32_MAX && words[1] == codes->objects.code_type &&
	       frame->fingerprint ==
		       python_fingerprint(layout, pid, frame->code, &(struct python_cursor){});
}

static struct code_object *read_code(const struct code_objects *codes, pid_t pid,
				     const struct python_frame *frame)
{
	const struct python_layout *layout = &codes->process->layout.python;

	uint64_t words[PYTHON_MAX_CODE_BYTES / 8];
	uint32_t first_line;

	if (!read_live_code(codes, pid, frame, words, &first_line))
		return NULL;

	uint64_t table = words[codes->objects.code_lines / 8];
	uint64_t length = runtime_read_word(pid, table + offsetof(struct object_header, length));
	size_t size = MIN(length, MAX_LINE_TABLE_BYTES);
	_cleanup_(code_object_destroyp) struct code_object *code = xmalloc(sizeof(*code) + size);

	code->name = read_string(codes, pid, words[layout->code_name / 8]);
	code->file = read_string(codes, pid, words[codes->objects.code_file / 8]);
	code->first_line = first_line;
	code->table_size = size;
	/* If it still lives, so did its strings while they were read. */
	if (!code->name || !code->file ||
	    !runtime_read(pid, table + BYTES_DATA, code->table, size) ||
	    !read_live_code(codes, pid, frame, words, &first_line))
		return NULL;
	return take_ptr(&code);
}

static const struct code_object *find_code(struct code_objects *codes,
					   const struct python_frame *frame)
{
	uint64_t key = hash_number(frame->code) ^ frame->fingerprint;
	struct code_object *code = map_pointer(&codes->known, key);

	if (code)
		return code;
	/* A child that has exited had most of its code from its parent. */
	code = read_code(codes, codes->process->pid, frame)
		       ?: read_code(codes, codes->process->parent_pid, frame);
	if (!code)
		return NULL;
	if (codes->bytes > MAX_KEPT_BYTES)
		code_objects_deinit(codes);
	codes->bytes += sizeof(*code) + code->table_size + strlen(code->name) + strlen(code->file);
	return map_insert(&codes->known, key)->pointer = code;
}

const struct frame *code_objects_frame(struct code_objects *codes, const struct python_frame *frame)
{
	struct frame_store *store = codes->process->frames;
	/* The top bit keeps it apart from the addresses that are the other keys. */
	uint64_t key = hash_number(hash_number(frame->code ^ (uintptr_t)codes) +
				   map_pair(frame->fingerprint, frame->offset)) |
		       1ULL << 63;
	const struct frame *named = map_pointer(&store->memos, key);
	const struct code_object *code = named ? NULL : find_code(codes, frame);

	if (!code)
		return named;

	uint32_t line = python_line(code->table, code->table_size, code->first_line, frame->offset);
	const char *slash = strrchr(code->file, '/');

	/* The address tells apart one function's lines, and files of one name in two folders. */
	named = frame_store_get(
		store,
		&(struct frame){
			.name = code->name,
			.module = slash ? slash + 1 : code->file,
			.build_id = "",
			.address =
				map_pair(hash_bytes(code->file, strlen(code->file)) & 0xffff, line),
			.kind = FRAME_INTERPRETED,
		},
		code->file, line);
	map_insert(&store->memos, key)->pointer = (void *)named;
	return named;
}

void code_objects_deinit(struct code_objects *codes)
{
	map_for_each(entry, &codes->known)
		code_object_destroy(entry->pointer);
	map_deinit(&codes->known);
	codes->bytes = 0;
}
