#include "bcc/table.h"

#include "base/escape.h"
#include "render/json/json.h"

static bool is_column(const struct column *column)
{
	return column->title || column->key;
}

/* `owed` is the padding after the cell before, which is left out at the end of a line. */
static void print_cell(const char *raw, int width, int *owed)
{
	_cleanup_free_ char *text = escape_copy(raw, ESCAPE_TEXT);
	int padding = abs(width) - (int)strlen(text);

	padding = padding > 0 ? padding : 0;
	printf("%*s%s", *owed + (width > 0 ? padding : 0), "", text);
	*owed = 1 + (width < 0 ? padding : 0);
}

/* Without cells, prints the titles. */
static void print_line(const struct column *columns, const struct cell *cells)
{
	int owed = 0;

	for (size_t i = 0; is_column(&columns[i]); i++) {
		if (!columns[i].title || columns[i].hidden)
			continue;
		if (!cells || cells[i].text)
			print_cell(cells ? cells[i].text : columns[i].title, columns[i].width,
				   &owed);
		else
			print_cell(short_printf("%lld", (long long)cells[i].number).text,
				   columns[i].width, &owed);
	}
	putchar('\n');
}

static json_t *row_object(const struct column *columns, const struct cell *cells)
{
	json_t *row = json_object();

	for (size_t i = 0; is_column(&columns[i]); i++) {
		if (!columns[i].key)
			continue;
		if (cells[i].json)
			json_object_set(row, columns[i].key, cells[i].json);
		else
			json_object_set_new(row, columns[i].key,
					    cells[i].text ? json_text(cells[i].text)
							  : json_integer(cells[i].number));
	}
	return row;
}

struct table table_of_events(const struct tool *tool, const struct column *columns)
{
	if (!tool->json)
		print_line(columns, NULL);
	return (struct table){ .tool = tool, .columns = columns };
}

struct table table_begin(const struct tool *tool, const struct column *columns)
{
	struct table table = table_of_events(tool, columns);

	table.rows = tool->json ? json_array() : NULL;
	return table;
}

void table_end(struct table *table)
{
	if (table->rows)
		tool_print_interval(table->tool, "rows", take_ptr(&table->rows));
}

void table_add(const struct table *table, const struct cell *cells)
{
	if (!table->tool->json)
		print_line(table->columns, cells);
	else if (table->rows)
		json_array_append_new(table->rows, row_object(table->columns, cells));
	else
		tool_print_json(row_object(table->columns, cells));
	for (size_t i = 0; is_column(&table->columns[i]); i++)
		json_decref(cells[i].json);
}
