#include "cli/report_options.h"

#include "base/units.h"
#include "cli/output.h"
#include "render/message.h"

DECLARE_REGISTRY(formats, struct format);

enum {
	OPTION_FORMAT = 0x200,
	OPTION_KIND,
	OPTION_IDLE,
	OPTION_PRESET,
	OPTION_INCLUDE,
	OPTION_EXCLUDE,
	OPTION_THREAD,
	OPTION_WAIT_KIND,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_MIN_WAIT,
	OPTION_TOP,
};

const struct option report_long_options[] = {
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "kind", required_argument, NULL, OPTION_KIND },
	{ "idle", no_argument, NULL, OPTION_IDLE },
	{ "preset", required_argument, NULL, OPTION_PRESET },
	{ "include", required_argument, NULL, OPTION_INCLUDE },
	{ "exclude", required_argument, NULL, OPTION_EXCLUDE },
	{ "thread", required_argument, NULL, OPTION_THREAD },
	{ "wait-kind", required_argument, NULL, OPTION_WAIT_KIND },
	{ "since", required_argument, NULL, OPTION_SINCE },
	{ "until", required_argument, NULL, OPTION_UNTIL },
	{ "min-wait", required_argument, NULL, OPTION_MIN_WAIT },
	{ "top", required_argument, NULL, OPTION_TOP },
	{},
};

const char report_options_help[] =
	"  --format F         text (default), json, folded, svg, html, pprof or trace\n"
	"  --kind K           wall (default), cpu, offcpu, wakeup or goroutine\n"
	"  --top N            findings in the text report (default 10)\n"
	"  --idle             also show the waits judged idle\n"
	"  --preset NAME      idle rules: go, tokio, jvm, node, dotnet, python, postgres, ...,\n"
	"                     a file, or none (default: chosen from the capture)\n"
	"  --include REGEX    keep only time with a matching frame or thread name\n"
	"  --exclude REGEX    hide time with a matching frame or thread name\n"
	"  --thread T         keep only this tid or thread name (* matches any text)\n"
	"  --wait-kind K[,K]  keep only these kinds: lock, disk, network, sleep, ...\n"
	"  --since TIME       keep only time after this much of the recording, such as 2.5s\n"
	"  --until TIME       keep only time before it\n"
	"  --min-wait TIME    keep only waits of at least this length, such as 10ms\n";

static struct error *parse_format(const char *name, const struct format **out)
{
	_cleanup_free_ char *known = NULL;

	registry_for_each(format, formats) {
		if (strcasecmp((*format)->name, name) == 0) {
			*out = *format;
			return NULL;
		}

		_cleanup_free_ char *before = known;

		known = xasprintf("%s%s%s", before ?: "", before ? ", " : "", (*format)->name);
	}
	return error_hint(error_usage("unknown format '%s'", name), "choose from %s", known);
}

static struct error *parse_profile_kind(const char *name, enum profile_kind *out)
{
	static const char *const names[PROFILE_KIND_COUNT] = { "wall", "cpu", "offcpu", "wakeup",
							       "goroutine" };

	for (*out = 0; *out < PROFILE_KIND_COUNT; ++*out)
		if (strcasecmp(names[*out], name) == 0)
			return NULL;
	return error_hint(error_usage("--kind: unknown kind '%s'", name), "%s",
			  kind_from_name(name) < KIND_COUNT
				  ? "a kind of wait goes with --wait-kind"
				  : "choose from wall, cpu, offcpu, wakeup, goroutine");
}

static struct error *parse_wait_kinds(const char *list, uint32_t *kinds)
{
	_cleanup_free_ char *copy = xstrdup(list);
	char *rest = copy;

	if (!list[strspn(list, LIST_SEPARATORS)])
		return error_usage("--wait-kind: the list of kinds is empty");
	for (const char *name; (name = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
		enum wait_kind kind = kind_from_name(name);

		if (kind == KIND_COUNT)
			return error_hint(
				error_usage("--wait-kind: unknown kind '%s'", name),
				"choose from cpu, runqueue, throttled, lock, condition, disk, "
				"network, "
				"pipe, poll, sleep, fault, child, channel, gc, deadlock, frozen, "
				"other");
		*kinds |= 1U << kind;
	}
	return NULL;
}

struct error *report_options_parse(struct report_options *options, int option, const char *value)
{
	struct view_options *view = &options->view;

	switch (option) {
	case OPTION_FORMAT:
		return parse_format(value, &options->format);
	case OPTION_KIND:
		return parse_profile_kind(value, &options->kind);
	case OPTION_TOP:
		return parse_number("--top", value, 1, UINT32_MAX, &options->top);
	case OPTION_WAIT_KIND:
		return parse_wait_kinds(value, &view->kinds);
	case OPTION_SINCE:
		return parse_duration("--since", value, NS_PER_S, &view->since_ns);
	case OPTION_UNTIL:
		TRY(parse_duration("--until", value, NS_PER_S, &view->until_ns));
		return view->until_ns ? NULL : error_usage("--until: the range of time is empty");
	case OPTION_MIN_WAIT:
		return parse_duration("--min-wait", value, 0, &view->min_wait_ns);
	case OPTION_IDLE:
		view->show_idle = true;
		break;
	case OPTION_PRESET:
		vec_push(&view->presets, value);
		break;
	case OPTION_INCLUDE:
		vec_push(&view->include, value);
		break;
	case OPTION_EXCLUDE:
		vec_push(&view->exclude, value);
		break;
	case OPTION_THREAD:
		vec_push(&view->threads, value);
		break;
	default:
		return error_usage("unknown option");
	}
	return NULL;
}

static const struct format *choose_format(const struct report_options *options)
{
	return options->format ?: format_of_path(options->output) ?: format_of_path(".txt");
}

struct error *report_options_check(const struct report_options *options)
{
	const struct format *format = choose_format(options);
	bool to_stdout = !options->output || strcmp(options->output, "-") == 0;

	if (format->binary && to_stdout && isatty(STDOUT_FILENO))
		return error_hint(error_usage("the %s format is binary, and this is a terminal",
					      format->name),
				  "give -o FILE, or redirect the output");
	TRY(output_check(options->output, format->name, options->format));
	return view_options_check(&options->view);
}

struct error *report_write(const struct capture *capture, const struct report_options *options)
{
	_cleanup_(view_destroyp) struct view *view = NULL;
	_cleanup_(outfile_deinit) struct outfile file = {};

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
