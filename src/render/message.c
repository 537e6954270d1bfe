#include "render/message.h"

#include <string.h>

#include "base/escape.h"

void message_note(const char *format, ...)
{
	_cleanup_free_ char *text = FORMAT_ARGUMENTS(format);
	_cleanup_free_ char *safe = escape_copy(text, ESCAPE_TEXT);

	fprintf(stderr, "wallprof: %s\n", safe);
}

void message_warning(const char *format, ...)
{
	_cleanup_free_ char *text = FORMAT_ARGUMENTS(format);

	message_note("warning: %s", text);
}

void message_error(const struct error *error)
{
	message_note("%s%s%s", error->message, error->hint ? "; hint: " : "", error->hint ?: "");
}

bool stream_wants_color(FILE *out)
{
	const char *no_color = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(no_color && *no_color) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}
