/* Decodes the tables that give each instruction's line. */
#pragma once

#include "runtime/python/layouts.h"

struct python_lines {
	const uint8_t *bytes;
	size_t size;
	uint32_t first_line;
	enum python_line_format format;
	bool cut; /* these are only its first bytes */
};

/* The line of the instruction at `offset` bytes, or 0 if that lies past a cut. */
uint32_t python_line(const struct python_lines *table, int32_t offset);
