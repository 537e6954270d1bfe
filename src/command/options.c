#include "command/options.h"

#include <ctype.h>
#include <getopt.h>

#include "base/units.h"
#include "container/select.h"

enum {
	POSITIONAL = 1, /* what getopt_long() returns for one, given a leading '-' */
	FIRST_LONG_ONLY = 256,
};

void command_line_deinit(struct command_line *line)
{
	vec_deinit(&line->options);
	vec_deinit(&line->given);
}

void options_add(struct command_line *line, const struct command_option *rows)
{
	for (; rows && rows->help; rows++)
		vec_push(&line->options, *rows);
}

const char *text_or_json(unsigned int index)
{
	return index == 0 ? "text" : index == 1 ? "json" : NULL;
}

char *option_choices(const struct command_option *option, const char *separator)
{
	char *list = xstrdup(option->choices(0));

	for (unsigned int i = 1; option->choices(i); i++) {
		_cleanup_free_ char *before = list;

		list = xasprintf("%s%s%s", before, separator, option->choices(i));
	}
	return list;
}

static struct error *store_choice(const struct command_option *option, const char *flag,
				  const char *text)
{
	unsigned int i;

	for (i = 0; option->choices(i); i++) {
		if (strcasecmp(option->choices(i), text) != 0)
			continue;
		if (option->choice)
			*option->choice = i;
		else
			*option->text = option->choices(i);
		return NULL;
	}

	_cleanup_free_ char *known = option_choices(option, i == 2 ? " or " : ", ");

	return error_hint(error_usage("%s: unknown %s '%s'", flag, option->name, text), "%s %s%s%s",
			  i == 2 ? "give" : "choose from", known, option->hint ? "; " : "",
			  option->hint ?: "");
}

static struct error *check_range(const struct command_option *option, const char *flag,
				 uint64_t amount, struct short_text (*format)(uint64_t))
{
	if (!option->max)
		return amount || option->may_be_zero ? NULL
						     : error_usage("%s must be more than 0", flag);
	if (amount < option->min || amount > option->max)
		return error_usage("%s must be from %s to %s", flag, format(option->min).text,
				   format(option->max).text);
	return NULL;
}

struct error *option_store(struct command_line *line, const struct command_option *option,
			   const char *flag, const char *text)
{
	if (option->flag)
		*option->flag = true;
	if (option->parse)
		return option->parse(option->into, flag, text);
	if (option->target == TARGET_CONTAINER)
		return containers_select(line->target, flag, text);
	if (option->target)
		return target_add(line->target, option->target, flag, text);
	if (option->number)
		return parse_number(flag, text, option->min, option->max ?: INT32_MAX,
				    option->number);
	if (option->bytes)
		return parse_size(flag, text, option->bytes)
			       ?: check_range(option, flag, *option->bytes, format_size);
	if (option->ns)
		return parse_duration(flag, text, option->unit_ns, option->ns)
			       ?: check_range(option, flag, *option->ns, format_duration);
	if (option->texts)
		vec_push(option->texts, text);
	else if (option->choices)
		return store_choice(option, flag, text);
	else if (option->text)
		*option->text = text;
	return NULL;
}

static struct short_text spelling(const struct command_option *option)
{
	struct short_text name;

	if (option->letter)
		snprintf(name.text, sizeof(name.text), "-%c", option->letter);
	else
		snprintf(name.text, sizeof(name.text), "%s%s", option->name ? "--" : "",
			 option->name ?: option->value);
	return name;
}

static struct error *see_help(const struct command_line *line, struct error *error)
{
	return error_hint(error, "see `wallprof %s --help`", line->name);
}

static struct error *take(struct command_line *line, const struct command_option *option,
			  const char *text)
{
	struct short_text flag = spelling(option);

	if (option->refused)
		return error_hint(error_usage("%s does not apply here", flag.text), "%s",
				  option->help);
	vec_for_each(earlier, &line->given) {
		if (earlier->option == option && option->once)
			return error_hint(error_usage("%s can be given only once", flag.text), "%s",
					  option->hint ?: "keep one");
		if (earlier->option != option && (earlier->option->clash & option->clash))
			return error_hint(error_usage("%s cannot be used with %s", flag.text,
						      spelling(earlier->option).text),
					  "give only one of them");
	}
	vec_push(&line->given, { option, option->value ? text : NULL });
	return option_store(line, option, flag.text, option->value ? text : NULL);
}

/* The first positional argument that has not been given, or NULL. */
static const struct command_option *next_argument(const struct command_line *line)
{
	vec_for_each(option, &line->options) {
		bool wanted = option_is_argument(option);

		vec_for_each(given, &line->given)
			wanted &= given->option != option;
		if (wanted)
			return option;
	}
	return NULL;
}

static struct error *take_argument(struct command_line *line, const char *text)
{
	const struct command_option *option = next_argument(line);

	if (option)
		return take(line, option, text);

	struct error *error = error_usage("unexpected argument '%s'", text);

	return line->stray_hint ? error_hint(error, "%s", line->stray_hint) : see_help(line, error);
}

/* The words after "--" are a command if the table has a row for one, and else arguments. */
static struct error *take_last_words(struct command_line *line, char **words)
{
	vec_for_each(option, &line->options) {
		if (*words && option->name && !*option->name) {
			*option->rest = words;
			return take(line, option, *words);
		}
	}
	for (; *words; words++)
		TRY(take_argument(line, *words));
	return NULL;
}

static struct error *take_option(struct command_line *line, const struct command_option *option)
{
	TRY(take(line, option, optarg));
	while (option->more_ids && optind < line->argc && isdigit((uint8_t)*line->argv[optind]))
		TRY(take(line, option, line->argv[optind++]));
	if (option->rest) {
		line->argv[optind - 1] = optarg;
		*option->rest = &line->argv[optind - 1];
		optind = line->argc;
	}
	return NULL;
}

/* What getopt_long() returns for an option. */
static int code_of(const struct command_line *line, const struct command_option *option)
{
	return option->letter ?: FIRST_LONG_ONLY + (int)(option - line->options.items);
}

static struct error *take_code(struct command_line *line, int code)
{
	const char letter[] = { '-', (char)optopt, '\0' };
	const char *word = line->argv[optind - 1];

	line->wants_help = code == 'h';
	if (line->wants_help)
		return error_usage("help was asked for");
	if (code == POSITIONAL)
		return take_argument(line, optarg);
	vec_for_each(option, &line->options)
		if (code_of(line, option) == code)
			return take_option(line, option);
	if (strncmp(word, "--", 2) != 0 && optopt < 128 && isgraph(optopt))
		word = letter;
	return see_help(line, code == ':' ? error_usage("%s needs a value", word)
					  : error_usage("unknown option %s", word));
}

static struct error *take_words(struct command_line *line)
{
	_cleanup_vec_ VEC(struct option) names = {};
	char letters[FIRST_LONG_ONLY] = "-:h", *end = strchr(letters, '\0');
	int code;

	vec_push(&names, { "help", no_argument, NULL, 'h' });
	vec_for_each(option, &line->options) {
		if (option->letter)
			end += sprintf(end, "%c%s", option->letter, option->value ? ":" : "");
		if (option->name && *option->name)
			vec_push(&names,
				 { option->name, option->value ? required_argument : no_argument,
				   NULL, code_of(line, option) });
	}
	vec_push(&names, {});

	optind = 0;
	while ((code = getopt_long(line->argc, line->argv, letters, names.items, NULL)) != -1)
		TRY(take_code(line, code));
	return take_last_words(line, line->argv + optind);
}

struct error *options_parse(struct command_line *line, const struct command_option *rows)
{
	options_add(line, rows);
	TRY(take_words(line));

	const struct command_option *missing = next_argument(line);

	if (missing && missing->required)
		return see_help(line, error_usage("%s needs %s", line->name, missing->value));
	return NULL;
}

struct error *options_store_defaults(struct command_line *line)
{
	vec_for_each(option, &line->options)
		if (option->by_default)
			TRY(option_store(line, option, option->name, option->by_default));
	return NULL;
}
