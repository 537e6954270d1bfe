#include "command/config.h"

#include <ctype.h>

#include "base/file/line_reader.h"
#include "base/units.h"

enum {
	MAX_LINE_BYTES = 8 * KIB
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((uint8_t)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

/* A '#' within a word, as in a path, or within a quoted value starts no comment. */
static void cut_comment(char *line)
{
	char *value = line + strcspn(line, "=#");

	value += *value == '=' ? 1 + strspn(value + 1, " \t") : 0;

	char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

	for (char *at = closing ?: line; (at = strchr(at, '#')); at++) {
		if (at == line || isspace((uint8_t)at[-1])) {
			*at = '\0';
			break;
		}
	}
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || (*value != '"' && *value != '\'') || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

/* "max-disk" may be written MAX_DISK or --max-disk. */
static bool is_key(const char *name, const char *key)
{
	for (key += strspn(key, "-"); *name; name++, key++)
		if (*name != (*key == '_' ? '-' : tolower((uint8_t)*key)))
			return false;
	return !*key;
}

static struct error *store_switch(struct command_line *line, const struct command_option *option,
				  const char *key, const char *value)
{
	static const char *const words[][2] = {
		{ "false", "true" }, { "no", "yes" }, { "off", "on" }, { "0", "1" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(value, words[i][false]) == 0)
			return NULL;
		if (strcasecmp(value, words[i][true]) == 0)
			return option_store(line, option, key, NULL);
	}
	return error_usage("%s: '%s' is neither true nor false", key, value);
}

/* `seen` has an entry for each option. */
static struct error *store_setting(struct command_line *line, char *text, bool seen[])
{
	cut_comment(text);

	const char *key = trim(strsep(&text, "="));

	if (!text)
		return *key ? error_hint(error_usage("not a setting"), "write KEY = VALUE") : NULL;

	const char *value = unquote(trim(text));

	for (size_t i = 0; i < line->options.count; i++) {
		const struct command_option *option = &line->options.items[i];

		if (!option->name || !is_key(option->name, key) || is_key("config", key))
			continue;
		if (seen[i])
			return error_hint(error_usage("%s is set twice", key), "keep one");
		seen[i] = true;
		if (!*value)
			return error_usage("%s needs a value", key);
		return (option->value ? option_store : store_switch)(line, option, key, value);
	}
	return error_hint(error_usage("unknown key '%s'", key),
			  "the keys are the long flags of `wallprof %s --help`", line->name);
}

struct error *config_read(struct command_line *line, const char *path, struct arena *arena)
{
	_cleanup_(line_reader_destroyp) struct line_reader *reader = NULL;
	_cleanup_free_ bool *seen = xcalloc(line->options.count, sizeof(*seen));

	TRY(line_reader_open(path, MAX_LINE_BYTES, &reader));
	for (struct line next;;) {
		TRY(line_reader_next(reader, &next));
		if (!next.text)
			return NULL;
		TRY(error_wrap(store_setting(line, arena_strdup(arena, next.text), seen),
			       "%s, line %zu", line_reader_name(reader), next.number));
	}
}
