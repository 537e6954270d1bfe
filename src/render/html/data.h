/*
 * What the HTML report carries: a JSON object, and tables of whole numbers that would be too large
 * as JSON. It is written compressed and in base64, so that no name ever meets the HTML parser.
 * src/render/web/viewer/unpack.js reads it.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/intern.h"

struct html_table;

struct html_data {
	json_t *head;
	struct intern text;
	VEC(struct html_table *) tables;
};

void html_data_init(struct html_data *data);
void html_data_deinit(struct html_data *data);
struct error *html_data_write(struct html_data *data, FILE *out);

/* The number under which the page finds this raw text; 0 for "". */
uint32_t html_text(struct html_data *data, const char *raw);

/* Adds a table. `columns` are up to 31 names parted by spaces. Both strings are borrowed. */
struct html_table *html_table(struct html_data *data, const char *name, const char *columns);
/* Appends a row, with a value for each column, and returns its index. */
#define html_row(table, ...)                                      \
	html_row_values(table, (const uint64_t[]){ __VA_ARGS__ }, \
			sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))
uint32_t html_row_values(struct html_table *table, const uint64_t *values, size_t count);
