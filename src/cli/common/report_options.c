#include "cli/common/report_options.h"

#include "base/units.h"
#include "cli/common/output.h"
#include "diagnose/judge/judge.h"
#include "diagnose/requests/traffic.h"
#include "render/message.h"

DECLARE_REGISTRY(formats, struct format);

static const char *format_choice(unsigned int index)
{
	return formats_begin + index < formats_end ? formats_begin[index]->name : NULL;
}

static const char *profile_choice(unsigned int index)
{
	static const char *const names[PROFILE_KIND_COUNT + 1] = {
		"wall", "cpu", "offcpu", "wakeup", "goroutine", "request"
	};

	return names[index];
}

static const char *preset_choice(unsigned int index)
{
	static const char *const names[] = { "go",     "tokio",    "jvm",  "node", "dotnet",
					     "python", "postgres", "none", NULL };

	return names[index];
}

static const char *wait_kind_choice(unsigned int index)
{
	return index < KIND_COUNT ? kind_name(index) : NULL;
}

static struct error *parse_wait_kinds(void *kinds, const char *flag, const char *list)
{
	_cleanup_free_ char *copy = xstrdup(list);
	_cleanup_free_ char *known =
		option_choices(&(struct command_option){ .choices = wait_kind_choice }, ", ");
	char *rest = copy;

	if (!list[strspn(list, LIST_SEPARATORS)])
		return error_usage("%s: the list of kinds is empty", flag);
	for (const char *name; (name = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		enum wait_kind kind = kind_from_name(name);

		if (kind == KIND_COUNT)
			return error_hint(error_usage("%s: unknown kind '%s'", flag, name),
					  "choose from %s", known);
		*(uint32_t *)kinds |= 1U << kind;
	}
	return NULL;
}

void report_options_add_filters(struct command_line *line, struct report_options *options)
{
	struct view_options *view = &options->view;
	const struct command_option rows[] = {
		{ OPTION(0, "kind", "KIND", "which time to show"), .by_default = "wall",
		  .choices = profile_choice, .choice = &options->kind,
		  .hint = "a kind of wait goes with --wait-kind" },
		{ OPTION(0, "idle", NULL, "also show the waits judged idle"),
		  .flag = &view->show_idle },
		{ OPTION(0, "preset", "NAME", "idle rules; a file, or a name such as"),
		  .by_default = "chosen from the capture", .choices = preset_choice,
		  .texts = &view->presets },
		{ OPTION(0, "include", "REGEX",
			 "keep only time with a matching frame or thread name"),
		  .texts = &view->include },
		{ OPTION(0, "exclude", "REGEX", "hide time with a matching frame or thread name"),
		  .texts = &view->exclude },
		{ OPTION(0, "thread", "THREAD",
			 "keep only this tid or thread name (* matches any text)"),
		  .texts = &view->threads },
		{ OPTION(0, "wait-kind", "KIND[,KIND]", "keep only these"),
		  .choices = wait_kind_choice, .parse = parse_wait_kinds, .into = &view->kinds },
		{ OPTION(0, "since", "TIME",
			 "keep only time after this much of the recording, such as 2.5s"),
		  .text = &options->since },
		{ OPTION(0, "until", "TIME", "keep only time before it"), .text = &options->until },
		{ OPTION(0, "min-wait", "TIME",
			 "keep only waits of at least this length, such as 10ms"),
		  .ns = &view->min_wait_ns, .may_be_zero = true },
		{},
	};

	options_add(line, rows);
}

void report_options_add(struct command_line *line, struct report_options *options)
{
	const struct command_option rows[] = {
		{ HEADING("options of the report") },
		{ OPTION(0, "format", "FORMAT", "what to write"), .by_default = "text",
		  .choices = format_choice, .text = &options->format },
		{ OPTION(0, "top", "N", "findings in the text report"), .by_default = "10",
		  .number = &options->top, .min = 1, .max = UINT32_MAX },
		{},
	};

	options_add(line, rows);
	report_options_add_filters(line, options);
}

struct error *report_options_read_range(struct report_options *options)
{
	struct view_options *view = &options->view;

	if (options->since)
		TRY(parse_duration("--since", options->since, NS_PER_S, &view->since_ns));
	if (!options->until)
		return NULL;
	TRY(parse_duration("--until", options->until, NS_PER_S, &view->until_ns));
	return view->until_ns ? NULL : error_usage("--until: the range of time is empty");
}

static const struct format *choose_format(const struct report_options *options)
{
	registry_for_each(format, formats)
		if (options->format && strcmp((*format)->name, options->format) == 0)
			return *format;
	return format_of_path(options->output) ?: format_of_path(".txt");
}

struct error *report_options_check(const struct report_options *options)
{
	const struct format *format = choose_format(options);
	bool to_stdout = !options->output || strcmp(options->output, "-") == 0;

	if (format->binary && to_stdout && isatty(STDOUT_FILENO))
		return error_hint(error_usage("the %s format is binary, and this is a terminal",
					      format->name),
				  "give -o FILE, or redirect the output");
	if (options->kind == PROFILE_REQUEST && format->has_requests_first)
		return error_hint(
			error_usage("--kind request: the %s format always has the requests",
				    format->name),
			"leave it out, or choose the format svg, folded, pprof or trace");
	TRY(output_check(options->output, format->name, options->format));
	return view_options_check(&options->view);
}

struct capture_budget report_budget(const struct report_options *options)
{
	return (struct capture_budget){ .bytes = options->memory,
					.since_ns = options->view.since_ns,
					.until_ns = options->view.until_ns };
}

struct error *report_load(const char *path, const struct report_options *options,
			  struct capture **out)
{
	const struct capture_budget budget = report_budget(options);

	return capture_load_within(path, &budget, out);
}

struct error *report_write(const struct capture *capture, const struct report_options *options)
{
	_cleanup_(view_destroyp) struct view *view = NULL;
	_cleanup_(outfile_deinit) struct outfile file = {};

	if (options->kind == PROFILE_REQUEST && !requests_were_traced(capture))
		return error_hint(error_new("--kind request: the capture has no requests"),
				  "record a server that listens on a socket, or add --request");
	TRY(view_create(capture, &options->view, &view));
	TRY(output_open(&file, options->output));

	const struct render_input input = {
		.view = view,
		.options = &options->view,
		.kind = options->kind,
		.top = options->top,
		.color = stream_wants_color(file.stream),
	};

	TRY(choose_format(options)->write(&input, file.stream));
	return outfile_commit(&file);
}

void report_options_deinit(struct report_options *options)
{
	vec_deinit(&options->view.include);
	vec_deinit(&options->view.exclude);
	vec_deinit(&options->view.presets);
	vec_deinit(&options->view.threads);
}
