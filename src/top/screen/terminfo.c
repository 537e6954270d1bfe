#include "top/screen/terminfo.h"

#include <stdint.h>
#include <string.h>

#include <curses.h>
#include <term.h>

/* The static file may be on a host that has no terminfo. */
static const struct {
	const char *type, *entry;
} built_in[] = {
#ifdef WALLPROF_STATIC
#include "terminals.inc"
#endif
	{},
};

static const char *capability(const char *name)
{
	const char *text = tigetstr(name);

	return (intptr_t)text == -1 ? NULL : text;
}

static bool load(const char *type)
{
	int status;

	if (setupterm(type, STDOUT_FILENO, &status) == OK)
		return true;
	for (size_t i = 0; built_in[i].type; i++)
		if (strcmp(type, built_in[i].type) == 0)
			return !setenv("TERMINFO", built_in[i].entry, true) &&
			       setupterm(type, STDOUT_FILENO, &status) == OK;
	return false;
}

struct error *terminfo_find_type(char **out)
{
	const char *given = getenv("TERM") ?: "";
	_cleanup_free_ char *type = xstrdup(given);

	/* Over ssh the host often lacks xterm-kitty or the like, but has its family. */
	while (*type && !load(type))
		*(strrchr(type, '-') ?: type) = '\0';

	bool addresses_cursor = *type && capability("cup");

	if (*type)
		del_curterm(cur_term);
	if (!addresses_cursor)
		return error_hint(error_new(*type ? "TERM='%s' cannot move its cursor"
						  : "terminfo does not know TERM='%s'",
					    given),
				  "set TERM=xterm if the terminal is like one, or give --plain");
	*out = take_ptr(&type);
	return NULL;
}

void terminfo_reset_sequence(char *out, size_t size)
{
	static const char *const names[] = { "sgr0", "rmkx", "cnorm", "rmcup" };

	*out = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *text = capability(names[i]) ?: "";
		/* A delay is written $<5>. */
		const char *end = strstr(text, "$<") ?: strchr(text, '\0');

		snprintf(out + strlen(out), size - strlen(out), "%.*s", (int)(end - text), text);
	}
}
