#include "agent/common/secret.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/file/line_reader.h"

enum {
	MAX_SECRET_LENGTH = 4096
};

char *secret_unwrap(const char *text)
{
	const char *start = text + strspn(text, " \t");
	size_t length = strlen(start);

	while (length && isspace((uint8_t)start[length - 1]))
		length--;

	bool quoted = length >= 2 && strchr("\"'", *start) && start[length - 1] == *start;

	return quoted ? xstrndup(start + 1, length - 2) : xstrndup(start, length);
}

/* Leaves *out NULL unless just one line has text. */
static struct error *read_only_line(const char *path, char **out)
{
	_cleanup_(line_reader_destroyp) struct line_reader *reader = NULL;
	_cleanup_free_ char *only = NULL;
	struct line line;

	TRY(line_reader_open(path, MAX_SECRET_LENGTH, &reader));
	for (;;) {
		TRY(line_reader_next(reader, &line));
		if (!line.text)
			break;
		if (!line.text[strspn(line.text, " \t")])
			continue;
		if (only)
			return NULL;
		only = secret_unwrap(line.text);
	}
	*out = take_ptr(&only);
	return NULL;
}

struct error *secret_read(const char *path, char **out)
{
	_cleanup_free_ char *secret = NULL;

	TRY(error_wrap(read_only_line(path, &secret), "cannot read the credentials"));

	bool fits = secret && *secret;

	for (const char *at = secret; fits && *at; at++)
		fits = !iscntrl((uint8_t)*at);
	if (!fits)
		return error_hint(error_new("%s holds no credentials", path),
				  "it must be one line of at most %d bytes", MAX_SECRET_LENGTH);
	*out = take_ptr(&secret);
	return NULL;
}

bool secret_matches(const char *secret, const char *guess)
{
	size_t length = strlen(secret), guessed = strlen(guess);
	volatile unsigned int difference = length != guessed;

	for (size_t i = 0; i < guessed; i++)
		difference |= (uint8_t)(secret[i % length] ^ guess[i]);
	return !difference;
}
