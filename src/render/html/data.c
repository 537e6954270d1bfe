#include "render/html/data.h"

#include <assert.h>
#include <zlib.h>

#include "base/escape.h"
#include "render/json/json.h"

typedef VEC(uint8_t) bytes;

/* Numbers of one column are alike, so they compress better apart from the others. */
struct html_table {
	const char *name, *column_names;
	uint32_t rows;
	size_t column_count;
	uint32_t wide; /* a bit for each column with a value that needs more than 31 bits */
	bytes columns[];
};

void html_data_init(struct html_data *data)
{
	*data = (struct html_data){ .head = json_object() };
}

void html_data_deinit(struct html_data *data)
{
	vec_for_each(table, &data->tables) {
		for (size_t i = 0; i < (*table)->column_count; i++)
			vec_deinit(&(*table)->columns[i]);
		free(*table);
	}
	vec_deinit(&data->tables);
	intern_deinit(&data->text);
	json_decref(data->head);
}

uint32_t html_text(struct html_data *data, const char *raw)
{
	return *raw ? intern_text(&data->text, raw) : 0;
}

struct html_table *html_table(struct html_data *data, const char *name, const char *columns)
{
	size_t count = 1;

	for (const char *at = columns; *at; at++)
		count += *at == ' ';

	struct html_table *table = xcalloc(1, sizeof(*table) + count * sizeof(bytes));

	table->name = name;
	table->column_names = columns;
	table->column_count = count;
	vec_push(&data->tables, table);
	return table;
}

static void append_leb128(bytes *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		vec_push(to, (uint8_t)(value | 0x80));
	vec_push(to, (uint8_t)value);
}

uint32_t html_row_values(struct html_table *table, const uint64_t *values, size_t count)
{
	assert(count == table->column_count);
	for (size_t i = 0; i < count; i++) {
		append_leb128(&table->columns[i], values[i]);
		table->wide |= (uint32_t)(values[i] > INT32_MAX) << i;
	}
	return table->rows++;
}

static void append_bytes(bytes *to, const void *from, size_t size)
{
	if (!size)
		return;
	vec_reserve(to, to->count + size);
	memcpy(to->items + to->count, from, size);
	to->count += size;
}

/* The JSON text, a NUL, and then each column of each table that the JSON lists. */
static bytes serialise(struct html_data *data)
{
	json_t *text = json_pack("[s]", ""), *tables = json_array();
	bytes all = {};

	vec_for_each(string, &data->text.strings)
		json_array_append_new(text, json_text(string->bytes));
	vec_for_each(table, &data->tables)
		json_array_append_new(tables, json_pack("{ss ss sI sI}", "name", (*table)->name,
							"columns", (*table)->column_names, "rows",
							(json_int_t)(*table)->rows, "wide",
							(json_int_t)(*table)->wide));
	json_object_set_new(data->head, "text", text);
	json_object_set_new(data->head, "tables", tables);

	_cleanup_free_ char *head = json_dumps(data->head, JSON_COMPACT);

	if (!head)
		return all;
	append_bytes(&all, head, strlen(head) + 1);
	vec_for_each(table, &data->tables) {
		const bytes *columns = (*table)->columns;

		for (size_t i = 0; i < (*table)->column_count; i++)
			append_bytes(&all, columns[i].items, columns[i].count);
	}
	return all;
}

struct error *html_data_write(struct html_data *data, FILE *out)
{
	enum {
		LEVEL = 4 /* higher ones take far longer on columns, for a few percent */
	};
	_cleanup_vec_ bytes plain = serialise(data);
	uLongf size = compressBound(plain.count);
	_cleanup_free_ uint8_t *packed = xmalloc(size);

	if (!plain.count || compress2(packed, &size, plain.items, plain.count, LEVEL) != Z_OK)
		return error_hint(error_new("cannot pack the page's data: out of memory"),
				  "report on a part of the capture, with --since or --thread");

	_cleanup_free_ char *text = base64_encode(packed, size);

	fputs(text, out);
	return NULL;
}
