#include "probe/spec.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/pattern.h"

enum {
	MAX_NEAR_NAMES = 5,
	MAX_COMPARED_LENGTH = 128,
};

static struct error *bad_spec(const char *text)
{
	return error_hint(
		error_usage("cannot understand '%s'", text),
		"give FUNCTION, FILE:FUNCTION, usdt:PROVIDER:START,END, postgres or mysql");
}

/* The first colon that is not half of a "::". */
static char *find_separator(char *text)
{
	for (char *at = text; (at = strchr(at, ':')); at += 2)
		if (at[1] != ':')
			return at;
	return NULL;
}

struct error *spec_parse_function(struct spec *spec, const char *text, bool is_regex)
{
	char *copy = arena_strdup(&spec->arena, text), *separator = find_separator(copy);

	spec->text = text;
	spec->function = separator ? separator + 1 : copy;
	if (separator) {
		*separator = '\0';
		spec->file = copy;
	}
	if (!*spec->function || !*copy)
		return bad_spec(text);
	/* The star of a name like "main.(*Server).handle" is no wildcard. */
	for (const char *at = spec->function; (at = strchr(at, '*')); at++)
		spec->is_pattern |= at == spec->function || at[-1] != '(';
	if (!is_regex)
		return NULL;

	int code = regcomp(&spec->regex, spec->function, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	spec->is_pattern = spec->is_regex = !code;
	if (!code)
		return NULL;
	regerror(code, &spec->regex, reason, sizeof(reason));
	return error_usage("bad regular expression '%s': %s", spec->function, reason);
}

static struct error *parse_usdt(struct spec *spec, char *rest)
{
	char *names = strrchr(rest, ':'), *end = names ? strchr(names, ',') : NULL;

	if (!end)
		return bad_spec(spec->text);
	*names++ = *end++ = '\0';

	char *provider = strrchr(rest, ':');

	if (provider) {
		*provider++ = '\0';
		spec->file = rest;
	}
	spec->kind = SPEC_USDT;
	spec->provider = provider ?: rest;
	spec->start = names;
	spec->end = end;
	if (!*rest || !*spec->provider || !*names || !*end)
		return bad_spec(spec->text);
	if (usdt_name_is(names, end) || usdt_name_is(end, names))
		return error_usage("%s: the start and the end must be two probes", spec->text);
	return NULL;
}

struct error *spec_parse(struct spec *spec, const char *text)
{
	static const struct {
		const char *word;
		enum spec_kind kind;
	} servers[] = { { "postgres", SPEC_POSTGRES },
			{ "postgresql", SPEC_POSTGRES },
			{ "mysql", SPEC_MYSQL },
			{ "mariadb", SPEC_MYSQL } };

	spec->text = text;
	for (size_t i = 0; i < ARRAY_SIZE(servers); i++) {
		if (strcmp(text, servers[i].word) == 0) {
			spec->kind = servers[i].kind;
			return NULL;
		}
	}
	if (strncmp(text, "usdt:", 5) == 0 && text[5] != ':')
		return parse_usdt(spec, arena_strdup(&spec->arena, text + 5));
	return spec_parse_function(spec, text, false);
}

void spec_deinit(struct spec *spec)
{
	if (spec->is_regex)
		regfree(&spec->regex);
	arena_deinit(&spec->arena);
}

/* "c", "libc" and "libc.so.6" all name libc.so.6, and libc-2.31.so. */
static bool names_module(const char *name, const char *module)
{
	size_t length = strlen(name);

	if (strncmp(module, name, length) != 0)
		return strncmp(module, "lib", 3) == 0 && names_module(name, module + 3);
	module += length;
	return !*module || strncmp(module, ".so", 3) == 0 ||
	       ((*module == '-' || *module == '.') && isdigit((unsigned char)module[1]));
}

bool spec_matches_file(const struct spec *spec, const struct object *object)
{
	struct stat wanted, actual;

	if (!spec->file || strcmp(spec->file, object->path) == 0)
		return true;
	if (strchr(spec->file, '/'))
		return !stat(spec->file, &wanted) && !fstat(object->file->fd, &actual) &&
		       wanted.st_dev == actual.st_dev && wanted.st_ino == actual.st_ino;
	/* The pthread functions moved into libc with glibc 2.34. */
	return names_module(spec->file, object->module) ||
	       (names_module(spec->file, "libpthread.so") && names_module("c", object->module));
}

static bool matches_name(const struct spec *spec, const char *name)
{
	if (spec->is_regex)
		return regexec(&spec->regex, name, 0, NULL, 0) == 0;
	return spec->is_pattern ? pattern_matches(spec->function, name)
				: strcmp(spec->function, name) == 0;
}

bool function_is_callable(const struct function *function)
{
	return function->in_task || !strstr(function->symbol, ".cold");
}

bool spec_matches_function(const struct spec *spec, const struct function *function)
{
	return (matches_name(spec, function->name) || matches_name(spec, function->symbol)) &&
	       function_is_callable(function);
}

bool usdt_name_is(const char *name, const char *wanted)
{
	for (; *wanted; wanted++, name++) {
		if (*wanted == '-' && name[0] == '_' && name[1] == '_')
			name++;
		else if (*wanted != *name)
			return false;
	}
	return !*name;
}

/* How many letters must be added, dropped or changed. Case is ignored. */
static size_t edit_distance(const char *one, const char *other)
{
	size_t row[MAX_COMPARED_LENGTH + 1], length = strnlen(other, MAX_COMPARED_LENGTH);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *one; one++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed = diagonal + (strncasecmp(one, other + j - 1, 1) != 0);

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

static int compare_near_names(const void *left, const void *right)
{
	const struct near_name *a = left, *b = right;

	return COMPARE(a->distance, b->distance) ?: strcmp(a->text, b->text);
}

/* SIZE_MAX for a name that is not near at all. */
static size_t name_distance(const char *wanted, const char *name)
{
	size_t length = strlen(wanted), allowed = 1 + length / 4, distance = SIZE_MAX;

	if (strlen(name) <= length + allowed && strlen(name) + allowed >= length)
		distance = edit_distance(wanted, name);
	if (distance <= allowed)
		return distance;
	return strcasestr(name, wanted) ? strlen(name) - length + allowed : SIZE_MAX;
}

static bool is_near(const void *context, const struct function *function)
{
	const struct spec *spec = context;

	return spec->kind == SPEC_FUNCTION &&
	       name_distance(spec->function, function->name) != SIZE_MAX;
}

struct function_filter near_names_filter(const struct spec *spec)
{
	return (struct function_filter){ is_near, spec };
}

static void consider(struct near_names *near, const char *wanted, const char *name,
		     const char *shown)
{
	size_t distance = name_distance(wanted, name);

	if (distance == SIZE_MAX)
		return;
	vec_for_each(known, &near->best)
		if (strcmp(known->text, shown) == 0)
			return;
	vec_push(&near->best, { xstrdup(shown), distance });
	vec_sort(&near->best, compare_near_names);
	if (near->best.count > MAX_NEAR_NAMES)
		free(near->best.items[--near->best.count].text);
}

void near_names_consider(struct near_names *near, const struct spec *spec,
			 const struct binary *binary)
{
	if (spec->kind == SPEC_FUNCTION)
		vec_for_each(function, &binary->functions)
			consider(near, spec->function, function->name, function->name);
	if (spec->kind != SPEC_USDT)
		return;
	vec_for_each(usdt, &binary->usdts) {
		_cleanup_free_ char *shown = xasprintf("%s:%s", usdt->provider, usdt->name);

		consider(near, spec->start, usdt->name, shown);
		consider(near, spec->end, usdt->name, shown);
	}
}

char *near_names_text(const struct near_names *near)
{
	char *text = NULL;

	for (size_t i = 0; i < near->best.count; i++) {
		_cleanup_free_ char *before = text;
		const char *joint = i + 1 < near->best.count ? ", " : " or ";

		text = xasprintf("%s%s%s", before ?: "", i ? joint : "", near->best.items[i].text);
	}
	return text;
}

void near_names_deinit(struct near_names *near)
{
	vec_for_each(name, &near->best)
		free(name->text);
	vec_deinit(&near->best);
}
