#include "diagnose/filter.h"

#include "base/pattern.h"
#include "base/units.h"

/* Which stacks and threads hold a match of some regular expressions. */
struct matches {
	bool *stacks, *threads;
};

static void matches_deinit(struct matches *matches)
{
	free(matches->stacks);
	free(matches->threads);
}

static struct error *compile(regex_t *regex, const char *flag, const char *expression)
{
	int code = regcomp(regex, expression, REG_EXTENDED | REG_NOSUB);
	char cause[128];

	if (!code)
		return NULL;
	regerror(code, regex, cause, sizeof(cause));
	return error_hint(
		error_usage("%s '%s': %s", flag, expression, cause),
		"give an extended regular expression, with a \\ before a literal ( [ * + or ?");
}

struct error *regex_list_compile(regex_list *list, const char *flag, const text_list *expressions)
{
	vec_for_each(expression, expressions) {
		regex_t regex;

		TRY(compile(&regex, flag, *expression));
		vec_push(list, regex);
	}
	return NULL;
}

void regex_list_deinit(regex_list *list)
{
	vec_for_each(regex, list)
		regfree(regex);
	vec_deinit(list);
}

struct error *filter_check(const struct view_options *options)
{
	_cleanup_(regex_list_deinit) regex_list compiled = {};

	if (options->until_ns && options->until_ns <= options->since_ns)
		return error_hint(error_usage("the range of time is empty"),
				  "--until must be later than --since");
	TRY(regex_list_compile(&compiled, "--include", &options->include));
	return regex_list_compile(&compiled, "--exclude", &options->exclude);
}

static struct error *add_matches(struct matches *matches, const struct capture *capture,
				 const char *flag, const char *expression)
{
	_cleanup_free_ bool *frames = xcalloc(capture->frames.count, sizeof(*frames));
	regex_t regex;

	TRY(compile(&regex, flag, expression));
	if (!matches->stacks) {
		matches->stacks = xcalloc(capture->stacks.count, sizeof(*matches->stacks));
		matches->threads = xcalloc(capture->threads.count, sizeof(*matches->threads));
	}
	for (size_t id = 1; id < capture->frames.count; id++)
		frames[id] = regexec(&regex, capture->frames.items[id].name, 0, NULL, 0) == 0;
	for (size_t id = 1; id < capture->stacks.count; id++) {
		const struct capture_stack *node = &capture->stacks.items[id];

		matches->stacks[id] |= frames[node->frame] || matches->stacks[node->parent];
	}
	for (size_t id = 1; id < capture->threads.count; id++)
		matches->threads[id] |=
			regexec(&regex, capture->threads.items[id].comm, 0, NULL, 0) == 0;
	regfree(&regex);
	return NULL;
}

/* One filter's test. Only the members of its own sort are set. */
struct filter {
	const struct matches *matches;
	bool excluding;
	bool by_thread;
	uint32_t kinds;
	uint64_t min_wait_ns;
};

static bool keeps(const struct view *view, const struct filter *filter, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct matches *matches = filter->matches;

	if (matches)
		return filter->excluding !=
		       (matches->threads[event->thread] || matches->stacks[event->user_stack] ||
			matches->stacks[event->kernel_stack]);
	if (filter->by_thread)
		return view->selected[event->thread];
	if (filter->kinds)
		return filter->kinds >> view->model->events[id].kind & 1;
	return event->duration_ns >= filter->min_wait_ns;
}

static void add_effect(struct view *view, const char *text, uint64_t hidden_ns)
{
	vec_push(&view->filters, { arena_strdup(&view->arena, text), hidden_ns });
}

/* Tasks are hidden like the rest, but their time is no thread's. */
static uint64_t thread_time_ns(const struct view *view, uint32_t id, uint64_t ns)
{
	return view->capture->events.items[id].flags & EVENT_TASK ? 0 : ns;
}

static void run_filter(struct view *view, const char *text, struct filter filter)
{
	uint64_t hidden_ns = 0;

	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		if (view->events[id].verdict != VERDICT_SHOWN || keeps(view, &filter, id))
			continue;
		view->events[id].verdict = VERDICT_FILTERED;
		hidden_ns += thread_time_ns(view, id, view_weight_ns(view, id));
	}
	add_effect(view, text, hidden_ns);
}

static void filter_range(struct view *view)
{
	_cleanup_free_ char *text =
		xasprintf("--since %s --until %s", format_duration(view->since_ns).text,
			  format_duration(view->until_ns).text);
	uint64_t hidden_ns = 0;

	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		uint64_t within_ns = view_weight_ns(view, id);

		if (view->events[id].verdict != VERDICT_SHOWN)
			continue;
		hidden_ns += thread_time_ns(view, id,
					    view->capture->events.items[id].weight_ns - within_ns);
		if (!within_ns)
			view->events[id].verdict = VERDICT_FILTERED;
	}
	add_effect(view, text, hidden_ns);
}

static bool is_thread(const struct capture *capture, uint32_t thread, const char *wanted)
{
	char *end;
	unsigned long number = strtoul(wanted, &end, 10);

	if (end != wanted && !*end)
		return capture->threads.items[thread].tid == number;
	return pattern_matches(wanted, capture->threads.items[thread].comm);
}

static void select_threads(struct view *view, const struct view_options *options)
{
	const struct capture *capture = view->capture;

	view->selected = xcalloc(capture->threads.count, sizeof(*view->selected));
	for (uint32_t id = 1; id < capture->threads.count; id++) {
		bool wanted = !options->threads.count;

		vec_for_each(name, &options->threads)
			wanted |= is_thread(capture, id, *name);
		view->selected[id] = wanted && capture->threads.items[id].role == THREAD_TARGET;
	}
}

/* "--flag one --flag two" */
static const char *spell(struct arena *arena, const char *flag, const char *const *values,
			 size_t count)
{
	const char *text = "";

	for (size_t i = 0; i < count; i++)
		text = arena_printf(arena, "%s%s%s %s", text, i ? " " : "", flag, values[i]);
	return text;
}

static const char *spell_kinds(struct arena *arena, uint32_t kinds)
{
	const char *text = NULL;

	for (enum wait_kind kind = 0; kind < KIND_COUNT; kind++)
		if (kinds >> kind & 1)
			text = arena_printf(arena, "%s%s%s", text ?: "--wait-kind",
					    text ? "," : " ", kind_name(kind));
	return text ?: "--wait-kind";
}

static struct error *filter_matches(struct view *view, const char *text,
				    const char *const *expressions, size_t count, bool excluding)
{
	const char *flag = excluding ? "--exclude" : "--include";
	_cleanup_(matches_deinit) struct matches matches = {};

	for (size_t i = 0; i < count; i++)
		TRY(add_matches(&matches, view->capture, flag, expressions[i]));
	if (count)
		run_filter(view, text,
			   (struct filter){ .matches = &matches, .excluding = excluding });
	return NULL;
}

struct error *filter_apply(struct view *view, const struct view_options *options)
{
	const struct capture *capture = view->capture;
	_cleanup_(arena_deinit) struct arena arena = {};

	select_threads(view, options);
	for (uint32_t id = 0; id < capture->events.count; id++)
		if (!id ||
		    capture->threads.items[capture->events.items[id].thread].role != THREAD_TARGET)
			view->events[id].verdict = VERDICT_OUTSIDE;
	if (view->ranged)
		filter_range(view);
	if (options->threads.count)
		run_filter(
			view,
			spell(&arena, "--thread", options->threads.items, options->threads.count),
			(struct filter){ .by_thread = true });
	if (options->kinds)
		run_filter(view, spell_kinds(&arena, options->kinds),
			   (struct filter){ .kinds = options->kinds });
	if (options->min_wait_ns)
		run_filter(view,
			   arena_printf(&arena, "--min-wait %s",
					format_duration(options->min_wait_ns).text),
			   (struct filter){ .min_wait_ns = options->min_wait_ns });
	TRY(filter_matches(
		view, spell(&arena, "--include", options->include.items, options->include.count),
		options->include.items, options->include.count, false));
	/* The expression is often the very name to hide, so these go by their number. */
	for (size_t i = 0; i < options->exclude.count; i++)
		TRY(filter_matches(view, arena_printf(&arena, "--exclude #%zu", i + 1),
				   &options->exclude.items[i], 1, true));
	return NULL;
}
