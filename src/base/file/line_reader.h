/*
 * Reads a text file by lines, however it was saved: plain or gzipped, UTF-8 or UTF-16 with a byte
 * order mark, and with LF, CRLF or CR line ends. Memory use is bounded by the longest line allowed.
 */
#pragma once

#include "base/error.h"

struct line_reader;

struct line {
	const char *text; /* followed by a NUL; valid until the next call; NULL at the end */
	size_t length;
	size_t number; /* from 1 */
};

/* "-" is standard input. The path is borrowed. */
struct error *line_reader_open(const char *path, size_t max_line_bytes, struct line_reader **out);
/* Fails on a NUL byte, and as soon as a line is known to be too long. */
struct error *line_reader_next(struct line_reader *reader, struct line *line);
/* The path, or "standard input". */
const char *line_reader_name(const struct line_reader *reader);
void line_reader_destroy(struct line_reader *reader);
DEFINE_CLEANUP(struct line_reader *, line_reader_destroy)
