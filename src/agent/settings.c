#include "cli/agent_settings.h"

#include <ctype.h>

#include "agent/metrics/vitals.h"
#include "base/command.h"
#include "base/file/line_reader.h"
#include "base/units.h"

#define HOUR_NS (3600 * NS_PER_S)

enum {
	OPTION_CONFIG = 0x100,
	FIRST_SETTING_OPTION,
	MAX_LINE_BYTES = 8 * KIB,
};

enum setting_type {
	SETTING_TEXT,
	SETTING_SWITCH, /* a bare flag; true or false in the file */
	SETTING_NUMBER,
	SETTING_SIZE,
	SETTING_SECONDS,  /* a duration, in which a bare number is seconds */
	SETTING_DURATION, /* one that needs its unit */
	SETTING_TARGET,   /* `min` is its enum target_mode */
};

struct setting {
	const char *name;
	const char *value_name; /* NULL for a flag without a value */
	enum setting_type type;
	size_t offset;
	const char *help;
	const char *standard; /* the default, as one would type it */
	uint64_t min, max;
};

#define AT(field) offsetof(struct agent_options, field)
#define TARGET(name, value_name, mode, help)                             \
	{                                                                \
		name, value_name, SETTING_TARGET, 0, help, NULL, mode, 0 \
	}
#define TEXT(name, value_name, field, help, standard)                           \
	{                                                                       \
		name, value_name, SETTING_TEXT, AT(field), help, standard, 0, 0 \
	}
#define SWITCH(name, field, help)                                       \
	{                                                               \
		name, NULL, SETTING_SWITCH, AT(field), help, NULL, 0, 0 \
	}
#define PUSH(name, server)                                                                        \
	TEXT(name, "URL", push[server].url, "push profiles to this server", NULL),                \
		TEXT(name "-basic-file", "FILE", push[server].basic_file, "holds USER:PASSWORD",  \
		     NULL),                                                                       \
		TEXT(name "-bearer-file", "FILE", push[server].bearer_file, "holds a token",      \
		     NULL),                                                                       \
		TEXT(name "-tenant", "NAME", push[server].tenant, "sent as X-Scope-OrgID", NULL), \
		TEXT(name "-ca-file", "FILE", push[server].ca_file,                               \
		     "trust these certificates, not the system's", NULL)

/* The first three have the short flags -p, -t and -a. */
static const char short_flags[] = "pta";
static const struct setting table[] = {
	TARGET("pid", "PID[,PID]", TARGET_PIDS, "these processes and their descendants"),
	TARGET("tid", "TID[,TID]", TARGET_TIDS, "these threads alone"),
	TARGET("all", NULL, TARGET_ALL, "every process (the default)"),
	TARGET("comm", "NAME", TARGET_COMM, "every process of this name"),
	TARGET("cgroup", "PATH", TARGET_CGROUP, "a cgroup and those below it"),
	SWITCH("no-children", target.no_children, "with -p: leave out the descendants"),
	{ "interval", "SECONDS", SETTING_SECONDS, AT(interval_ns),
	  "between updates, captures and pushes", "10", 100 * NS_PER_MS, 300 * NS_PER_S },

	TEXT("listen", "ADDR:PORT", listen, "serve HTTP there, or none", "127.0.0.1:9747"),
	TEXT("token-file", "FILE", token_file, "the bearer token to require (DIR/token, made once)",
	     NULL),
	{ "max-services", "N", SETTING_NUMBER, AT(max_services),
	  "the rest share one overflow series", "200", 1, 10000 },
	{ "expire", "DURATION", SETTING_SECONDS, AT(expire_ns),
	  "drop a service this long after its end", "10m", 0, 720 * HOUR_NS },
	TEXT("pod-logs", "DIR", pod_logs, "the kubelet's, for pod names", "/var/log/pods"),

	TEXT("dir", "DIR", folder, "for captures (" AGENT_DEFAULT_FOLDER ", or ~/.wallprof)", NULL),
	{ "keep", "DURATION", SETTING_DURATION, AT(keep_ns), "for this long; 0 keeps none", "15m",
	  0, 720 * HOUR_NS },
	{ "max-disk", "SIZE", SETTING_SIZE, AT(max_disk_bytes), "and within this size", "256M",
	  128 * KIB, MIB *MIB },

	PUSH("pyroscope", SERVER_PYROSCOPE),
	PUSH("parca", SERVER_PARCA),
	{ "push-timeout", "SECONDS", SETTING_SECONDS, AT(push_timeout_ns), "for one attempt", "10",
	  10 * NS_PER_MS, 300 * NS_PER_S },
	{ "push-queue", "SIZE", SETTING_SIZE, AT(push_queue_bytes),
	  "unsent profiles kept for each server", "8M", KIB, KIB *MIB },
	TEXT("node", "NAME", node, "this host in pushed profiles (its own name)", NULL),

	{ "threshold", "DURATION", SETTING_DURATION, AT(recorder.threshold_ns),
	  "sample the waits shorter than this", "1ms", NS_PER_US, 60 * NS_PER_S },
	{ "max-rate", "N", SETTING_NUMBER, AT(recorder.max_rate),
	  "raise it beyond N waits a second", "1000", 10, 10000000 },
	{ "frequency", "HZ", SETTING_NUMBER, AT(recorder.frequency_hz), "on-CPU samples a second",
	  "49", 1, 10000 },
	{ "stack-size", "SIZE", SETTING_SIZE, AT(recorder.stack_size),
	  "the most bytes of a stack to unwind", "64K", KIB, MIB },
	{ "ring-size", "SIZE", SETTING_SIZE, AT(recorder.ring_size),
	  "the kernel's buffer for stacks", "16M", 4 * KIB, KIB *MIB },
	SWITCH("no-follow", recorder.no_follow, "do not follow wakers outside the target"),
	TEXT("resume-hook", "NAME", recorder.resume_hook, "sched_exit, kprobe or sys_exit", NULL),
};

static struct error *parse_switch(const char *what, const char *value, bool *out)
{
	static const char *const words[][2] = {
		{ "false", "true" }, { "no", "yes" }, { "off", "on" }, { "0", "1" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		*out = !value || strcasecmp(value, words[i][true]) == 0;
		if (*out || strcasecmp(value, words[i][false]) == 0)
			return NULL;
	}
	return error_usage("%s: '%s' is neither true nor false", what, value);
}

static struct error *parse_amount(const struct setting *setting, const char *what,
				  const char *value, uint64_t *out)
{
	bool is_size = setting->type == SETTING_SIZE;
	struct short_text (*format)(uint64_t) = is_size ? format_size : format_duration;

	TRY(is_size ? parse_size(what, value, out)
		    : parse_duration(what, value, setting->type == SETTING_SECONDS ? NS_PER_S : 0,
				     out));
	if (*out < setting->min || *out > setting->max)
		return error_usage("%s must be from %s to %s", what, format(setting->min).text,
				   format(setting->max).text);
	return NULL;
}

/* `what` is the setting as the user spelled it. */
static struct error *apply(struct agent_options *options, const struct setting *setting,
			   const char *what, const char *value)
{
	void *field = (char *)options + setting->offset;
	bool wanted = true;

	if (value && !*value)
		return error_usage("%s needs a value", what);
	switch (setting->type) {
	case SETTING_TEXT:
		*(const char **)field = value;
		return NULL;
	case SETTING_SWITCH:
		return parse_switch(what, value, field);
	case SETTING_NUMBER:
		return parse_number(what, value, setting->min, setting->max, field);
	case SETTING_TARGET:
		if (!setting->value_name)
			TRY(parse_switch(what, take_ptr(&value), &wanted));
		return wanted ? target_add(&options->target, setting->min, what, value) : NULL;
	default:
		return parse_amount(setting, what, value, field);
	}
}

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

static struct error *apply_line(struct agent_options *options, char *line, bool seen[])
{
	cut_comment(line);

	char *value = line;
	const char *key = trim(strsep(&value, "="));

	if (!value)
		return *key ? error_hint(error_usage("not a setting"), "write KEY = VALUE") : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!is_key(table[i].name, key))
			continue;
		if (seen[i])
			return error_hint(error_usage("%s is set twice", key), "keep one");
		seen[i] = true;
		return apply(options, &table[i], key, unquote(trim(value)));
	}
	return error_hint(error_usage("unknown key '%s'", key),
			  "the keys are the long flags of `wallprof agent --help`");
}

static struct error *apply_file(struct agent_settings *settings, const char *path)
{
	_cleanup_(line_reader_destroyp) struct line_reader *reader = NULL;
	bool seen[ARRAY_SIZE(table)] = {};

	TRY(line_reader_open(path, MAX_LINE_BYTES, &reader));
	for (struct line line;;) {
		TRY(line_reader_next(reader, &line));
		if (!line.text)
			return NULL;
		TRY(error_wrap(apply_line(&settings->options,
					  arena_strdup(&settings->text, line.text), seen),
			       "%s, line %zu", line_reader_name(reader), line.number));
	}
}

struct flag {
	const struct setting *setting;
	const char *value;
};

struct command_line {
	VEC(struct flag) flags;
	const char *config;
	bool help, has_target;
};

static struct error *read_command_line(struct command_line *line, int argc, char **argv)
{
	struct option known[ARRAY_SIZE(table) + 3] = {
		{ "help", no_argument, NULL, 'h' },
		{ "config", required_argument, NULL, OPTION_CONFIG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		known[i + 2] =
			(struct option){ table[i].name,
					 table[i].value_name ? required_argument : no_argument,
					 NULL, FIRST_SETTING_OPTION + (int)i };
	for (int option; (option = getopt_long(argc, argv, "+:p:t:ah", known, NULL)) != -1;) {
		if (option == '?' || option == ':')
			return command_bad_option("agent", option, argv);
		if (option == OPTION_CONFIG && line->config)
			return error_usage("--config can be given only once");
		if (option == OPTION_CONFIG) {
			line->config = optarg;
		} else if (option == 'h') {
			line->help = true;
		} else {
			const struct setting *setting =
				option >= FIRST_SETTING_OPTION
					? &table[option - FIRST_SETTING_OPTION]
					: &table[strchr(short_flags, option) - short_flags];

			vec_push(&line->flags, { setting, setting->value_name ? optarg : NULL });
			line->has_target |= setting->type == SETTING_TARGET;
		}
	}
	if (optind < argc)
		return error_hint(
			error_usage("unexpected argument '%s'", argv[optind]),
			"the agent starts no command: give -p PID, --comm NAME or --cgroup PATH");
	return NULL;
}

static struct error *check_push(const struct agent_options *options)
{
	for (enum push_server server = 0; server < SERVER_COUNT; server++) {
		const struct push_options *push = &options->push[server];
		const char *name = push_server_names[server];

		if (!push->url &&
		    (push->basic_file || push->bearer_file || push->ca_file || push->tenant))
			return error_hint(
				error_usage("there are settings for %s, but no server", name),
				"add --%s URL", name);
	}
	return NULL;
}

/* A user who has the capabilities, but is not root, can seldom write under /var/lib. */
static const char *default_folder(struct arena *text)
{
	const char *home = getenv("HOME");

	if (!geteuid() || !home || !eaccess(AGENT_DEFAULT_FOLDER, W_OK))
		return AGENT_DEFAULT_FOLDER;

	_cleanup_free_ char *own = xasprintf("%s/.wallprof", home);

	return arena_strdup(text, own);
}

struct error *agent_settings_parse(struct agent_settings *settings, int argc, char **argv)
{
	struct agent_options *options = &settings->options;
	_cleanup_vec_ struct command_line line = {};

	TRY(read_command_line(&line, argc, argv));
	settings->help = line.help;
	if (line.help)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (table[i].standard)
			TRY(apply(options, &table[i], table[i].name, table[i].standard));
	if (line.config)
		TRY(apply_file(settings, line.config));
	if (line.has_target) {
		target_deinit(&options->target);
		options->target = (struct target){};
	}
	vec_for_each(flag, &line.flags) {
		_cleanup_free_ char *what = xasprintf("--%s", flag->setting->name);

		TRY(apply(options, flag->setting, what, flag->value));
	}
	if (!options->target.mode)
		options->target.mode = TARGET_ALL;
	if (!options->folder)
		options->folder = default_folder(&settings->text);
	return check_push(options);
}

void agent_settings_describe(FILE *out)
{
	for (const struct setting *setting = table; setting < table + ARRAY_SIZE(table);
	     setting++) {
		size_t at = setting - table;
		_cleanup_free_ char *letter =
			at < strlen(short_flags) ? xasprintf("-%c, ", short_flags[at]) : NULL;
		_cleanup_free_ char *flag = xasprintf("%s--%s %s", letter ?: "", setting->name,
						      setting->value_name ?: "");

		fprintf(out, "  %-29s %s", flag, setting->help);
		if (setting->standard)
			fprintf(out, " (%s)", setting->standard);
		fputc('\n', out);
	}
}

void agent_settings_deinit(struct agent_settings *settings)
{
	target_deinit(&settings->options.target);
	arena_deinit(&settings->text);
}
