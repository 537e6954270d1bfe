#include "base/file/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistr.h>
#include <zlib.h>

#include "base/units.h"
#include "base/vec.h"

enum {
	CHUNK_BYTES = 64 * 1024,
	/* Two bytes of UTF-16 give at most three of UTF-8. */
	DECODED_CHUNK_BYTES = 2 * CHUNK_BYTES,
	MARK = 0xfeff,
	SWAPPED_MARK = 0xfffe,
};

struct line_reader {
	const char *name;
	gzFile file;
	size_t max_line_bytes, line_count;
	VEC(char) text; /* UTF-8 with LF line ends */
	size_t taken;   /* the bytes of `text` that were handed out */
	bool started, ended, after_cr;
	uint16_t first_unit; /* one of the marks, in a file of UTF-16 */
	size_t raw_size;     /* the start of a character may wait here for its end */
	char raw[CHUNK_BYTES];
};

struct error *line_reader_open(const char *path, size_t max_line_bytes, struct line_reader **out)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	_cleanup_close_ int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	gzFile file = fd < 0 ? NULL : gzdopen(fd, "r");

	if (!file)
		return error_from_errno("cannot read %s", name);
	take_fd(&fd);
	*out = xcalloc(1, sizeof(**out));
	(*out)->name = name;
	(*out)->file = file;
	(*out)->max_line_bytes = max_line_bytes;
	vec_reserve(&(*out)->text, DECODED_CHUNK_BYTES);
	return NULL;
}

void line_reader_destroy(struct line_reader *reader)
{
	gzclose(reader->file);
	vec_deinit(&reader->text);
	free(reader);
}

const char *line_reader_name(const struct line_reader *reader)
{
	return reader->name;
}

static struct error *read_raw(struct line_reader *reader)
{
	int size = gzread(reader->file, reader->raw + reader->raw_size,
			  CHUNK_BYTES - reader->raw_size);
	int code = errno, status;

	gzerror(reader->file, &status);
	if (status == Z_ERRNO)
		return error_from_code(code, "cannot read %s", reader->name);
	if (size < 0 || status != Z_OK)
		return error_hint(
			error_new("%s is a damaged or incomplete gzip file", reader->name),
			"copy it again");
	reader->raw_size += size;
	reader->ended = size == 0;
	return NULL;
}

/*
 * Not by iconv(), which needs a plug-in that the static build cannot load. The byte order mark is
 * decoded like any other character, and dropped from its line.
 */
static struct error *decode_utf16(struct line_reader *reader, char *decoded, size_t *size)
{
	uint16_t units[CHUNK_BYTES / 2];
	size_t count = reader->raw_size / 2;

	if (reader->first_unit == SWAPPED_MARK)
		swab(reader->raw, units, (ssize_t)count * 2);
	else
		memcpy(units, reader->raw, count * 2);
	/* The first half of a surrogate pair waits for the second. */
	count -= count && (units[count - 1] & 0xfc00) == 0xd800;
	reader->raw_size -= count * 2;
	memmove(reader->raw, reader->raw + count * 2, reader->raw_size);
	*size = DECODED_CHUNK_BYTES;
	if (u16_to_u8(units, count, (uint8_t *)decoded, size) &&
	    !(reader->ended && reader->raw_size))
		return NULL;
	return error_hint(error_new("%s starts as UTF-16 but is not", reader->name),
			  "save it as UTF-8");
}

static struct error *decode_raw(struct line_reader *reader, char *decoded, size_t *size)
{
	if (!reader->started)
		memcpy(&reader->first_unit, reader->raw, sizeof(reader->first_unit));
	reader->started = true;
	if (reader->first_unit == MARK || reader->first_unit == SWAPPED_MARK)
		return decode_utf16(reader, decoded, size);
	*size = reader->raw_size;
	memcpy(decoded, reader->raw, *size);
	reader->raw_size = 0;
	return NULL;
}

/* Turns CRLF and CR into LF in place, and returns the new size. */
static size_t unify_line_ends(struct line_reader *reader, char *text, size_t size)
{
	size_t kept = 0;

	if (!reader->after_cr && !memchr(text, '\r', size))
		return size;
	for (size_t i = 0; i < size; i++) {
		bool is_second_half = reader->after_cr && text[i] == '\n';

		reader->after_cr = text[i] == '\r';
		if (reader->after_cr)
			text[kept++] = '\n';
		else if (!is_second_half)
			text[kept++] = text[i];
	}
	return kept;
}

static struct error *read_chunk(struct line_reader *reader)
{
	size_t size = 0;

	reader->text.count -= reader->taken;
	memmove(reader->text.items, reader->text.items + reader->taken, reader->text.count);
	reader->taken = 0;
	vec_reserve(&reader->text, reader->text.count + DECODED_CHUNK_BYTES + 1);

	char *end = reader->text.items + reader->text.count;

	TRY(read_raw(reader));
	TRY(decode_raw(reader, end, &size));
	reader->text.count += unify_line_ends(reader, end, size);
	if (reader->ended && reader->text.count)
		vec_push(&reader->text, '\n');
	return NULL;
}

struct error *line_reader_next(struct line_reader *reader, struct line *line)
{
	*line = (struct line){ .number = ++reader->line_count };
	for (;;) {
		char *start = reader->text.items + reader->taken;
		size_t left = reader->text.count - reader->taken;
		char *end = memchr(start, '\n', left);
		size_t length = end ? (size_t)(end - start) : left;

		if (memchr(start, '\0', length))
			return error_new("%s, line %zu: a NUL byte, so this is no text file",
					 reader->name, line->number);
		if (length > reader->max_line_bytes)
			return error_new("%s, line %zu: longer than the limit of %s", reader->name,
					 line->number, format_size(reader->max_line_bytes).text);
		if (end) {
			/* Joined files have a byte order mark at the start of each part. */
			size_t mark = strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

			*end = '\0';
			reader->taken += length + 1;
			line->text = start + mark;
			line->length = length - mark;
		}
		if (end || reader->ended)
			return NULL;
		TRY(read_chunk(reader));
	}
}
