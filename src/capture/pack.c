#include "capture/pack.h"

#include <zstd.h>

#include "capture/schema.h"

enum {
	FASTEST_LEVEL = 1
};

typedef VEC(char) byte_vec;

static void put(byte_vec *bytes, const void *from, size_t size)
{
	vec_reserve(bytes, bytes->count + size);
	memcpy(bytes->items + bytes->count, from, size);
	bytes->count += size;
}

static void take(const char **at, void *to, size_t size)
{
	memcpy(to, *at, size);
	*at += size;
}

/* Column by column, as like values compress best side by side. */
static void put_table(byte_vec *bytes, const struct schema_table *table, const char *rows,
		      size_t count)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		for (size_t id = 0; id < count; id++) {
			const char *row = rows + id * table->row_size;

			if (column->type == COLUMN_TEXT)
				put(bytes, column_text(column, row),
				    strlen(column_text(column, row)) + 1);
			else
				put(bytes, row + column->offset, column->size);
		}
	}
}

static void *take_table(const char **at, const struct schema_table *table, size_t count,
			struct intern *text)
{
	char *rows = xcalloc(count, table->row_size);

	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		for (size_t id = 0; id < count; id++) {
			char *row = rows + id * table->row_size;

			if (column->type != COLUMN_TEXT) {
				take(at, row + column->offset, column->size);
				continue;
			}
			column_set(column, row,
				   (uintptr_t)intern_get(text, intern_text(text, *at)));
			*at += strlen(*at) + 1;
		}
	}
	return rows;
}

struct error *capture_pack(const struct capture *capture, struct packed_capture *out)
{
	_cleanup_vec_ byte_vec plain = {};

	put(&plain, &capture->format, sizeof(capture->format));
#define PUT_TABLE(constant, name, type)                                           \
	put(&plain, &capture->name.count, sizeof(size_t));                        \
	put_table(&plain, &capture_tables[constant], (char *)capture->name.items, \
		  capture->name.count);
	CAPTURE_TABLES(PUT_TABLE)

	size_t room = ZSTD_compressBound(plain.count);
	_cleanup_free_ void *packed = xmalloc(room);
	size_t size = ZSTD_compress(packed, room, plain.items, plain.count, FASTEST_LEVEL);

	if (ZSTD_isError(size))
		return error_new("cannot compress a capture: %s", ZSTD_getErrorName(size));
	*out = (struct packed_capture){ memcpy(xmalloc(size), packed, size), size };
	return NULL;
}

struct error *capture_unpack(const struct packed_capture *packed, struct capture **out)
{
	size_t room = ZSTD_getFrameContentSize(packed->bytes, packed->size);
	_cleanup_free_ char *plain = xmalloc(room);
	size_t size = ZSTD_decompress(plain, room, packed->bytes, packed->size);

	if (ZSTD_isError(size))
		return error_new("cannot decompress a capture: %s", ZSTD_getErrorName(size));

	struct capture *capture = xcalloc(1, sizeof(*capture));
	const char *at = plain;

	take(&at, &capture->format, sizeof(capture->format));
#define TAKE_TABLE(constant, name, type)                 \
	take(&at, &capture->name.count, sizeof(size_t)); \
	capture->name.capacity = capture->name.count;    \
	capture->name.items =                            \
		take_table(&at, &capture_tables[constant], capture->name.count, &capture->text);
	CAPTURE_TABLES(TAKE_TABLE)
	capture->info = capture->infos.items[1];
	capture_join_requests(capture);
	*out = capture;
	return NULL;
}
