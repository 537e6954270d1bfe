#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BLANKS " \t\r\n"

struct unit {
	uint64_t factor;
	const char *names[6]; /* the first is the one printed */
};

/* Ascending. */
static const struct unit durations[] = {
	{ 1, { "ns", "nsec" } },
	{ NS_PER_US, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ NS_PER_MS, { "ms", "msec", "millisecond", "milliseconds" } },
	{ NS_PER_S, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * NS_PER_S, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600 * NS_PER_S, { "h", "hr", "hrs", "hour", "hours" } },
	{ 86400 * NS_PER_S, { "d", "day", "days" } },
	{},
};

static const struct unit sizes[] = {
	{ 1, { "B" } },
	{ KIB, { "KiB", "K", "KB", "Ki" } },
	{ MIB, { "MiB", "M", "MB", "Mi" } },
	{ GIB, { "GiB", "G", "GB", "Gi" } },
	{},
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* 0 if there is no such unit. */
static uint64_t find_factor(const struct unit *units, const char *word, size_t length)
{
	for (const struct unit *unit = units; unit->factor; unit++)
		for (const char *const *name = unit->names; *name; name++)
			if (strlen(*name) == length && strncasecmp(word, *name, length) == 0)
				return unit->factor;
	return 0;
}

/* One number that counts `bare`, or a sum of numbers in ever smaller units. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t bare, uint64_t *out)
{
	uint64_t larger = UINT64_MAX;
	double sum = 0;

	text = skip_blanks(text);
	do {
		size_t digits = strspn(text, "0123456789.");
		char *end;
		double number = strtod(text, &end);

		if (!digits || end != text + digits)
			return false;

		const char *word = skip_blanks(end);
		size_t length = strcspn(word, BLANKS "0123456789.");
		bool is_bare = !*word && larger == UINT64_MAX;
		uint64_t factor = is_bare ? bare : find_factor(units, word, length);

		if (factor >= larger || (!factor && !(is_bare && number == 0)))
			return false;
		sum += number * (double)factor;
		larger = factor;
		text = skip_blanks(word + length);
	} while (*text);
	if (sum >= 0x1p62)
		return false;
	*out = llround(sum);
	return true;
}

struct error *parse_duration(const char *what, const char *text, uint64_t bare_unit_ns,
			     uint64_t *out_ns)
{
	if (parse_scaled(text, durations, bare_unit_ns, out_ns))
		return NULL;
	return error_hint(error_usage("%s: '%s' is not a duration", what, text),
			  "give a number with a unit, such as 250us, 2.5s or 1m30s");
}

struct error *parse_size(const char *what, const char *text, uint64_t *out_bytes)
{
	if (parse_scaled(text, sizes, 1, out_bytes))
		return NULL;
	return error_hint(error_usage("%s: '%s' is not a size", what, text),
			  "give bytes, or a number with a unit, such as 64K or 8M");
}

struct error *parse_number(const char *what, const char *text, uint64_t min, uint64_t max,
			   uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	if (isdigit((uint8_t)*skip_blanks(text)) && !*skip_blanks(end) && !errno && *out >= min &&
	    *out <= max)
		return NULL;
	return error_usage("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64, what,
			   text, min, max);
}

static struct short_text format_scaled(uint64_t value, const struct unit *units, uint64_t largest)
{
	const struct unit *best = units;
	struct short_text result;

	for (const struct unit *unit = units; unit->factor && unit->factor <= largest; unit++)
		if (unit->factor > best->factor && (double)value >= 0.9995 * (double)unit->factor)
			best = unit;

	double scaled = (double)value / (double)best->factor;
	int decimals = best->factor > 1 && scaled < (best->factor == NS_PER_S ? 99.95 : 9.95);

	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, scaled, best->names[0]);
	return result;
}

struct short_text format_duration(uint64_t ns)
{
	return format_scaled(ns, durations, NS_PER_S);
}

struct short_text format_size(uint64_t bytes)
{
	return format_scaled(bytes, sizes, UINT64_MAX);
}
