#include "capture/checksum.h"

#include <assert.h>
#include <endian.h>
#include <zlib.h>

enum {
	MAX_COLUMNS = 63
};

static uint32_t crc_of_text(const char *text)
{
	return crc32_z(0, (const Bytef *)text, strnlen(text, CAPTURE_MAX_TEXT_LENGTH));
}

uint32_t checksum_of_row(const struct schema_table *table, uint32_t id, const void *row)
{
	uint64_t cells[1 + MAX_COLUMNS];
	size_t used = 1;

	assert(table->column_count <= MAX_COLUMNS);
	cells[0] = htole64((uint64_t)crc_of_text(table->name) << 32 | id);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		cells[i + 1] =
			htole64(column->type == COLUMN_TEXT ? crc_of_text(column_text(column, row))
							    : column_get(column, row));
		if (cells[i + 1])
			used = i + 2;
	}
	return crc32_z(0, (const Bytef *)cells, used * sizeof(*cells));
}

char *checksum_create_sql(void)
{
	static const char *const edits[] = { "insert", "update", "delete" };
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendall(
		sql, "CREATE TABLE checksums (id INTEGER PRIMARY KEY, sum INTEGER NOT NULL);");
	for (enum capture_table id = 0; id < TABLE_COUNT; id++) {
		const char *name = capture_tables[id].name;

		for (size_t i = 0; i < ARRAY_SIZE(edits); i++)
			sqlite3_str_appendf(sql,
					    "CREATE TRIGGER %s_%s AFTER %s ON %s "
					    "BEGIN DELETE FROM checksums; END;",
					    name, edits[i], edits[i], name);
	}
	return finish_sql(sql);
}
