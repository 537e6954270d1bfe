#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

/* Takes over `message`. */
static struct error *error_create(char *message, int code, bool usage)
{
	struct error *error = xmalloc(sizeof(*error));

	*error = (struct error){ .message = message, .code = code, .usage = usage };
	if (code) {
		const char *reason = strerror(code);

		error->message = xasprintf("%s: %c%s", message, tolower(reason[0]), reason + 1);
		free(message);
	}
	return error;
}

struct error *error_new(const char *format, ...)
{
	return error_create(FORMAT_ARGUMENTS(format), 0, false);
}

struct error *error_usage(const char *format, ...)
{
	return error_create(FORMAT_ARGUMENTS(format), 0, true);
}

struct error *error_from_errno(const char *format, ...)
{
	int code = errno;

	return error_create(FORMAT_ARGUMENTS(format), code, false);
}

struct error *error_from_code(int code, const char *format, ...)
{
	return error_create(FORMAT_ARGUMENTS(format), abs(code), false);
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	char *hint = FORMAT_ARGUMENTS(format);

	free(error->hint);
	error->hint = hint;
	return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;

	_cleanup_free_ char *context = FORMAT_ARGUMENTS(format);
	_cleanup_free_ char *cause = error->message;

	error->message = xasprintf("%s: %s", context, cause);
	return error;
}

void error_destroy(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}
