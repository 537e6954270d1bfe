/* Rows in BCC's fixed-width columns, or as JSON objects. Text from a traced program stays text. */
#pragma once

#include "bcc/tool.h"

/* A table's columns end with {}. */
struct column {
	const char *title; /* NULL: only in JSON */
	int width;         /* negative: aligned left */
	const char *key;   /* NULL: only in text */
	bool hidden;       /* left out of the text in this run */
};

/* One of the three. `json` is for a column that is only in JSON, and is taken over. */
struct cell {
	const char *text;
	int64_t number;
	json_t *json;
};

#define TEXT_CELL(text_) ((struct cell){ .text = (text_) })
#define NUMBER_CELL(number_) ((struct cell){ .number = (int64_t)(number_) })
#define JSON_CELL(json_) ((struct cell){ .json = (json_) })

struct table {
	const struct tool *tool;
	const struct column *columns;
	json_t *rows; /* between table_begin() and table_end() */
};

/* Prints the titles, unless the output is JSON. Each row that follows is a line of its own. */
struct table table_of_events(const struct tool *tool, const struct column *columns);
/* Likewise, but in JSON the rows up to table_end() make one interval's line. */
struct table table_begin(const struct tool *tool, const struct column *columns);
void table_end(struct table *table);

/* A cell for each column, hidden ones too. */
void table_add(const struct table *table, const struct cell *cells);
#define TABLE_ROW(table, ...) table_add(table, (const struct cell[]){ __VA_ARGS__ })
