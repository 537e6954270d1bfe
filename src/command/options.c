#include "bcc/options.h"

#include "base/command.h"
#include "base/units.h"

enum {
	POSITIONAL = 1, /* what getopt_long() returns for one, given a leading '-' */
	FIRST_LONG_ONLY = 256,
	HELP_INDENT = 30,
};

struct parser {
	const char *command;
	const struct tool_option *options;
	const struct tool_option *next_positional;
	struct target *target;
	VEC(char) letters;
	VEC(struct option) names;
	VEC(const struct tool_option *) given;
};

#define for_each_option(option, options) \
	for (const struct tool_option *option = (options); (option)->help; (option)++)

static void parser_deinit(struct parser *parser)
{
	vec_deinit(&parser->letters);
	vec_deinit(&parser->names);
	vec_deinit(&parser->given);
}

static bool is_positional(const struct tool_option *option)
{
	return !option->letter && !option->name;
}

static struct short_text spelling(const struct tool_option *option)
{
	struct short_text name;

	if (option->letter)
		snprintf(name.text, sizeof(name.text), "-%c", option->letter);
	else
		snprintf(name.text, sizeof(name.text), "%s%s", option->name ? "--" : "",
			 option->name ?: option->value);
	return name;
}

static int code_of(const struct parser *parser, const struct tool_option *option)
{
	return option->letter ?: FIRST_LONG_ONLY + (int)(option - parser->options);
}

static void describe_to_getopt(struct parser *parser)
{
	for (const char *start = "-:h"; *start; start++)
		vec_push(&parser->letters, *start);
	vec_push(&parser->names, { "help", no_argument, NULL, 'h' });
	for_each_option(option, parser->options)
	{
		if (option->letter)
			vec_push(&parser->letters, option->letter);
		if (option->letter && option->value)
			vec_push(&parser->letters, ':');
		if (option->name)
			vec_push(&parser->names,
				 { option->name, option->value ? required_argument : no_argument,
				   NULL, code_of(parser, option) });
	}
	vec_push(&parser->letters, '\0');
	vec_push(&parser->names, {});
}

static struct error *see_help(const struct parser *parser, struct error *error)
{
	return error_hint(error, "see `wallprof %s --help`", parser->command);
}

static struct error *store_time(const struct tool_option *option, const char *flag,
				const char *text)
{
	TRY(parse_duration(flag, text, option->unit_ns, option->ns));
	return *option->ns || option->may_be_zero ? NULL
						  : error_usage("%s must be more than 0", flag);
}

static struct error *store(struct parser *parser, const struct tool_option *option,
			   const char *text)
{
	struct short_text flag = spelling(option);

	if (option->refused)
		return error_hint(error_usage("%s does not apply here", flag.text), "%s",
				  option->help);
	vec_for_each(earlier, &parser->given)
		if (*earlier != option && ((*earlier)->clash & option->clash))
			return error_hint(error_usage("%s cannot be used with %s", flag.text,
						      spelling(*earlier).text),
					  "give only one of them");
	vec_push(&parser->given, option);
	if (option->flag)
		*option->flag = true;
	if (option->text)
		*option->text = text;
	if (option->number)
		return parse_number(flag.text, text, option->min, option->max ?: INT32_MAX,
				    option->number);
	if (option->ns)
		return store_time(option, flag.text, text);
	if (option->target)
		return target_add(parser->target, option->target, flag.text, text);
	return option->parse ? option->parse(option->into, flag.text, text) : NULL;
}

static struct error *store_positional(struct parser *parser, const char *text)
{
	for_each_option(option, parser->next_positional)
	{
		if (!is_positional(option))
			continue;
		parser->next_positional = option + 1;
		return store(parser, option, text);
	}
	return see_help(parser, error_usage("unexpected argument '%s'", text));
}

static const struct tool_option *find_option(const struct parser *parser, int code)
{
	for_each_option(option, parser->options) if (code_of(parser, option) == code) return option;
	return NULL;
}

struct error *options_parse(const char *command, const struct tool_option *options, int argc,
			    char **argv, struct target *target, bool *wants_help)
{
	_cleanup_(parser_deinit) struct parser parser = {
		.command = command, .options = options, .next_positional = options, .target = target
	};
	int code;

	describe_to_getopt(&parser);
	optind = 0;
	while ((code = getopt_long(argc, argv, parser.letters.items, parser.names.items, NULL)) !=
	       -1) {
		const struct tool_option *option = find_option(&parser, code);

		if (code == 'h') {
			*wants_help = true;
			return NULL;
		}
		if (!option && code != POSITIONAL)
			return command_bad_option(command, code, argv);
		TRY(option ? store(&parser, option, optarg) : store_positional(&parser, optarg));
		if (option && option->rest) {
			argv[optind - 1] = optarg;
			*option->rest = &argv[optind - 1];
			optind = argc;
			break;
		}
	}
	for (int i = optind; i < argc; i++)
		TRY(store_positional(&parser, argv[i]));
	for_each_option(option, parser.next_positional) if (option->required) return see_help(
		&parser, error_usage("%s needs %s", command, option->value));
	return NULL;
}

void options_print_usage(const char *command, const struct tool_option *options)
{
	printf("usage: wallprof %s [OPTION]...", command);
	for_each_option(option, options) if (is_positional(option))
		printf(option->required ? " %s" : " [%s]", option->value);
	putchar('\n');
}

static void print_option(const struct tool_option *option)
{
	int width = printf("  ");

	if (option->letter)
		width += printf("-%c%s", option->letter, option->name ? ", " : "");
	if (option->name)
		width += printf("%s--%s", option->letter ? "" : "    ", option->name);
	if (option->value)
		width += printf("%s%s", is_positional(option) ? "" : " ", option->value);
	if (width >= HELP_INDENT) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_INDENT - width, "", option->help);
}

void options_print_help(const struct tool_option *options)
{
	for_each_option(option, options) if (is_positional(option)) print_option(option);
	for_each_option(option, options) if (!is_positional(option) && !option->refused)
		print_option(option);
}
