#include "model/preset.h"

#include <ctype.h>
#include <glob.h>
#include <uninorm.h>

#include "base/file/line_reader.h"
#include "base/pattern.h"
#include "base/units.h"

#define ENDING ".preset"
#define ALWAYS_ON "native"
#define MAX_FILE_SIZE MIB
#define NO_BREAK_SPACE "\u00a0"
#define UNDECODABLE "\ufffd"

static const struct {
	const char *name, *text;
} built_in[] = {
#include "presets.inc"
};

static const struct {
	const char *word;
	struct preset_rule rule;
} directives[] = {
	{ "detect", { .type = RULE_DETECT } },
	{ "library", { .type = RULE_LIBRARY } },
	{ "library-module", { .type = RULE_LIBRARY_MODULE } },
	{ "wrapper", { .type = RULE_WRAPPER } },
	{ "idle", { .type = RULE_IDLENESS, .hint = HINT_IDLE } },
	{ "busy", { .type = RULE_IDLENESS, .hint = HINT_BUSY } },
	{ "idle-under", { .type = RULE_IDLENESS_UNDER, .hint = HINT_IDLE } },
	{ "busy-under", { .type = RULE_IDLENESS_UNDER, .hint = HINT_BUSY } },
	{ "idle-call", { .type = RULE_IDLENESS_CALL, .hint = HINT_IDLE } },
	{ "idle-thread", { .type = RULE_THREAD, .hint = HINT_IDLE } },
	{ "long-poll", { .type = RULE_LONG_POLL } },
	{ "idle-word", { .type = RULE_IGNORED } },
	{ "busy-word", { .type = RULE_IGNORED } },
	{ "timer-word", { .type = RULE_IGNORED } },
	{ "lock", { .type = RULE_KIND, .kind = KIND_LOCK } },
	{ "lock-on", { .type = RULE_FUTEX, .kind = KIND_LOCK, .pooled = true } },
	{ "lock-class", { .type = RULE_KIND, .kind = KIND_LOCK, .pooled = true } },
	{ "lock-condition",
	  { .type = RULE_KIND, .kind = KIND_LOCK, .pooled = true, .of_condition = true } },
	{ "rwlock", { .type = RULE_KIND, .kind = KIND_LOCK, .operation = OP_RWLOCK } },
	{ "semaphore", { .type = RULE_KIND, .kind = KIND_LOCK, .operation = OP_SEMAPHORE } },
	{ "condition", { .type = RULE_KIND, .kind = KIND_CONDITION } },
	{ "condition-on", { .type = RULE_FUTEX, .kind = KIND_CONDITION } },
	{ "channel", { .type = RULE_KIND, .kind = KIND_CHANNEL } },
	{ "sleep", { .type = RULE_KIND, .kind = KIND_SLEEP } },
	{ "network", { .type = RULE_KIND, .kind = KIND_NETWORK } },
	{ "disk", { .type = RULE_KIND, .kind = KIND_DISK } },
	{ "gc", { .type = RULE_KIND, .kind = KIND_GC } },
	{ "child", { .type = RULE_KIND, .kind = KIND_CHILD } },
	{ "join", { .type = RULE_KIND, .kind = KIND_CHILD, .operation = OP_JOIN } },
};

/* The files of one name are one preset: that is how a user adds to a built-in one. */
struct preset {
	const char *name;
	VEC(struct preset_rule) rules;
	bool chosen;
};

struct catalog {
	VEC(struct preset) presets;
	struct arena *arena;
};

static void catalog_deinit(struct catalog *catalog)
{
	vec_for_each(preset, &catalog->presets)
		vec_deinit(&preset->rules);
	vec_deinit(&catalog->presets);
}

static bool is_path(const char *wanted)
{
	return strchr(wanted, '/') || pattern_matches("*" ENDING, wanted);
}

static struct preset *find_preset(const struct catalog *catalog, const char *name)
{
	vec_for_each(preset, &catalog->presets)
		if ((is_path(name) ? strcmp : strcasecmp)(preset->name, name) == 0)
			return preset;
	return NULL;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	/* DOS programs end a file with 0x1a. */
	while (length && (isspace((uint8_t)text[length - 1]) || text[length - 1] == 0x1a))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

static char *unquoted(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static struct error *parse_line(struct preset *preset, char *line)
{
	const char *word = strsep(&line, " ");
	size_t i = 0;

	while (i < ARRAY_SIZE(directives) && strcasecmp(directives[i].word, word) != 0)
		i++;
	if (i == ARRAY_SIZE(directives))
		return error_new("unknown rule '%s'", word);
	if (!line)
		return error_new("'%s' needs a pattern", word);

	struct preset_rule rule = directives[i].rule;
	char *equals = strstr(line, " = ");
	bool takes_advice = rule.type == RULE_IDLENESS_UNDER && rule.hint == HINT_BUSY;

	if (equals && rule.type != RULE_KIND && rule.type != RULE_FUTEX && !takes_advice)
		return error_new("'%s' takes no label", word);
	if (equals) {
		char *rest = equals + 2;
		const char *label = trim(strsep(&rest, ";"));

		*equals = '\0';
		rule.label = *label ? label : NULL;
		rule.advice = rest ? trim(rest) : NULL;
	}
	for (char *pattern; (pattern = strsep(&line, ","));) {
		rule.pattern = unquoted(trim(pattern));
		if (!*rule.pattern)
			return error_new("a pattern is empty");
		vec_push(&preset->rules, rule);
	}
	return NULL;
}

static struct preset *add_preset(struct catalog *catalog, const char *name)
{
	struct preset *preset = find_preset(catalog, name);

	if (!preset) {
		preset = vec_add(&catalog->presets);
		preset->name = arena_strdup(catalog->arena, name);
	}
	return preset;
}

static void make_blanks_plain(char *line)
{
	char *out = line;

	for (const char *in = line; *in; in++) {
		bool is_wide = strncmp(in, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;

		in += is_wide;
		*out++ = (char)(is_wide || *in == '\t' ? ' ' : *in);
	}
	*out = '\0';
}

/* Names may hold a #, as "GC Thread#0", "Worker #*" and the private method "#run" do. */
static bool starts_comment(const char *line, const char *mark)
{
	if (mark == line || !mark[1] || mark[1] == ' ')
		return true;

	const char *before = mark;

	while (before[-1] == ' ')
		before--;
	return before != mark && before[-1] != ',' && memchr(line, ' ', before - line) &&
	       !isdigit((uint8_t)mark[1]) && mark[1] != '*';
}

static char *without_comment(char *line)
{
	for (char *mark = line; (mark = strchr(mark, '#')); mark++)
		if (starts_comment(line, mark))
			*mark = '\0';
	return trim(line);
}

/* The rules point into `line`. */
static struct error *add_line(struct preset *preset, char *line, const char *origin, size_t number)
{
	make_blanks_plain(line);
	line = without_comment(trim(line));
	if (strstr(line, UNDECODABLE))
		return error_hint(error_new("%s, line %zu: this is not UTF-8", origin, number),
				  "save it as UTF-8");

	struct error *error = *line ? parse_line(preset, line) : NULL;

	if (!error)
		return NULL;
	return error_hint(error_wrap(error, "%s, line %zu", origin, number),
			  "a line is a rule and its patterns, such as `idle wait_for_job, next_*`");
}

static struct error *parse_built_in(struct catalog *catalog, const char *name, const char *text)
{
	struct preset *preset = add_preset(catalog, name);
	char *rest = arena_strdup(catalog->arena, text);

	for (size_t number = 1; rest; number++)
		TRY(add_line(preset, strsep(&rest, "\n"), name, number));
	return NULL;
}

/* Compilers keep an accented letter as one character, and some editors as two. */
static char *composed(struct arena *arena, const struct line *line)
{
	size_t size = 0;
	_cleanup_free_ uint8_t *text = u8_normalize(UNINORM_NFC, (const uint8_t *)line->text,
						    line->length + 1, NULL, &size);

	return arena_strdup(arena, text ? (const char *)text : line->text);
}

static struct error *read_preset(struct catalog *catalog, const char *name, const char *path)
{
	_cleanup_(line_reader_destroyp) struct line_reader *reader = NULL;
	struct preset *preset = add_preset(catalog, name);
	struct line line;

	TRY(line_reader_open(path, MAX_FILE_SIZE, &reader));
	for (size_t size = 0; size < MAX_FILE_SIZE; size += line.length + 1) {
		TRY(line_reader_next(reader, &line));
		if (!line.text)
			return NULL;
		TRY(add_line(preset, composed(catalog->arena, &line), path, line.number));
	}
	return error_new("%s is no preset: it is larger than 1 MiB", path);
}

static struct error *read_directory(struct catalog *catalog, const char *parent, const char *below)
{
	_cleanup_free_ char *pattern = xasprintf("%s%s/wallprof/presets/*" ENDING, parent, below);
	_cleanup_(globfree) glob_t found = {};

	if (glob(pattern, 0, NULL, &found))
		return NULL;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = basename(found.gl_pathv[i]);
		_cleanup_free_ char *name = xstrndup(file, strlen(file) - strlen(ENDING));

		TRY(read_preset(catalog, name, found.gl_pathv[i]));
	}
	return NULL;
}

static struct error *fill_catalog(struct catalog *catalog)
{
	const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

	if (config && *config)
		TRY(read_directory(catalog, config, ""));
	else if (home)
		TRY(read_directory(catalog, home, "/.config"));
	TRY(read_directory(catalog, "/etc", ""));
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		TRY(parse_built_in(catalog, built_in[i].name, built_in[i].text));
	return NULL;
}

static bool capture_has(const struct capture *capture, const char *pattern)
{
	vec_for_each(process, &capture->processes)
		if (pattern_matches(pattern, process->comm) ||
		    pattern_matches(pattern, process->runtime))
			return true;
	vec_for_each(frame, &capture->frames)
		if (pattern_matches(pattern, frame->name) ||
		    pattern_matches(pattern, frame->module))
			return true;
	return false;
}

/* A preset that does not say what it is for is for everything. */
static bool recognises(const struct preset *preset, const struct capture *capture)
{
	bool particular = false;

	vec_for_each(rule, &preset->rules) {
		if (rule->type != RULE_DETECT)
			continue;
		if (capture_has(capture, rule->pattern))
			return true;
		particular = true;
	}
	return !particular;
}

static struct error *choose_by_name(struct catalog *catalog, const char *name)
{
	struct preset *preset = find_preset(catalog, name);
	const char *known = "none";

	if (preset)
		preset->chosen = true;
	if (preset || strcasecmp(name, "none") == 0)
		return NULL;
	vec_for_each(other, &catalog->presets)
		if (!is_path(other->name))
			known = arena_printf(catalog->arena, "%s, %s", known, other->name);
	return error_hint(error_usage("unknown preset '%s'", name),
			  "give a file's path, or one of %s", known);
}

static void adopt(struct rules *rules, const struct preset *preset)
{
	vec_for_each(rule, &preset->rules) {
		rule->preset = rules->presets.count;
		vec_push(&rules->of_type[rule->type], *rule);
	}
	vec_push(&rules->presets, preset->name);
}

struct error *rules_load(struct rules *rules, const struct capture *capture,
			 const char *const *wanted, size_t count)
{
	_cleanup_(catalog_deinit) struct catalog catalog = { .arena = &rules->arena };
	bool automatic = capture;

	for (size_t i = 0; i < count; i++) {
		if (is_path(wanted[i]))
			TRY(read_preset(&catalog, wanted[i], wanted[i]));
		else
			automatic = false;
	}
	TRY(fill_catalog(&catalog));
	for (size_t i = 0; i < count; i++)
		TRY(choose_by_name(&catalog, wanted[i]));

	const struct preset *last = find_preset(&catalog, ALWAYS_ON);

	vec_for_each(preset, &catalog.presets)
		if (preset != last &&
		    (preset->chosen || (automatic && recognises(preset, capture))))
			adopt(rules, preset);
	adopt(rules, last);
	return NULL;
}

void rules_deinit(struct rules *rules)
{
	for (int type = 0; type < RULE_TYPE_COUNT; type++)
		vec_deinit(&rules->of_type[type]);
	vec_deinit(&rules->presets);
	arena_deinit(&rules->arena);
}

const struct preset_rule *rules_match(const struct rules *rules, enum rule_type type,
				      const char *text)
{
	vec_for_each(rule, &rules->of_type[type])
		if ((*rule->pattern == '*' || *rule->pattern == *text) &&
		    pattern_matches(rule->pattern, text))
			return rule;
	return NULL;
}
