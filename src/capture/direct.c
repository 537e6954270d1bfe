#include "capture/direct.h"

#include "capture/checksum.h"
#include "capture/schema.h"

struct rows {
	char *bytes;
	size_t count;
};

static struct rows rows_of(const struct capture *capture, enum capture_table table)
{
	switch (table) {
#define ROWS_CASE(constant, name, type) \
	case constant:                  \
		return (struct rows){ (char *)capture->name.items, capture->name.count };
		CAPTURE_TABLES(ROWS_CASE)
	default:
		return (struct rows){};
	}
}

/* Column by column, so that its padding is zero and its text is the capture's own. */
static void copy_row(struct capture *capture, const struct schema_table *table, const void *from,
		     union capture_row *to)
{
	memset(to, 0, sizeof(*to));
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		if (column->type != COLUMN_TEXT) {
			column_set(column, to, column_get(column, from));
			continue;
		}

		const char *text = column_text(column, from);
		size_t length = strnlen(text, CAPTURE_MAX_TEXT_LENGTH);

		*(const char **)((char *)to + column->offset) =
			intern_get(&capture->text, intern_bytes(&capture->text, text, length));
	}
}

struct capture *direct_create(void)
{
	union capture_row blank;
	struct capture *capture = xcalloc(1, sizeof(*capture));

	memset(&blank, 0, sizeof(blank));
	capture->format = CAPTURE_FORMAT_VERSION;
	for (enum capture_table table = 0; table < TABLE_COUNT; table++)
		direct_put(capture, table, 0, &blank);
	return capture;
}

void direct_put(struct capture *capture, enum capture_table table, uint32_t id, const void *row)
{
	size_t size = capture_tables[table].row_size;
	union capture_row copy;

	copy_row(capture, &capture_tables[table], row, &copy);
	/* Rows that were reserved before it are blank until they are put. */
	while (rows_of(capture, table).count < id) {
		union capture_row blank;

		memcpy(&blank, rows_of(capture, table).bytes, size);
		capture_append(capture, table, &blank);
	}
	if (rows_of(capture, table).count == id)
		capture_append(capture, table, &copy);
	else
		memcpy(rows_of(capture, table).bytes + id * size, &copy, size);
}

static struct error *check_row(const struct schema_table *table, const void *row,
			       const size_t counts[TABLE_COUNT])
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		if (column->type != COLUMN_TEXT &&
		    !column_holds(column, column_get(column, row), counts))
			return error_new("%s.%s is out of range", table->name, column->name);
	}
	return NULL;
}

struct error *direct_finish(struct capture *capture, const struct capture_info *info)
{
	size_t counts[TABLE_COUNT] = {};

	direct_put(capture, TABLE_INFO, 1, info);
	capture->info = capture->infos.items[1];
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		const struct schema_table *table = &capture_tables[id];
		struct rows rows = rows_of(capture, id);

		for (counts[id] = 1; counts[id] < rows.count; counts[id]++)
			TRY(check_row(table, rows.bytes + counts[id] * table->row_size, counts));
	}
	return capture_complete(capture);
}
