#include <inttypes.h>
#include <math.h>

#include "diagnose/call_path.h"
#include "model/task_runtime.h"
#include "render/diff.h"

const char *side_name(enum side side)
{
	return side == BEFORE ? "before" : "after";
}

const char *diff_state_name(size_t state)
{
	static const char *const names[DIFF_STATE_COUNT] = { "running", "runnable", "throttled",
							     "blocked", "idle" };

	return names[state];
}

const char *diff_row_label(const struct diff_row *row)
{
	if (!comparison_changed(&row->time) && comparison_changed(&row->wait_length))
		return comparison_delta_ns(&row->wait_length) > 0 ? "slower" : "faster";
	if (row->time.more_work)
		return "more work";
	return row->time.unclear ? "unclear" : change_name(row->time.change);
}

struct short_text diff_time(double ns)
{
	/* Scaling a very short capture to a long one can leave the range of the integer. */
	return ns < 0.5 ? (struct short_text){ "0" } : format_duration((uint64_t)fmin(ns, 0x1p63));
}

struct short_text diff_growth(double before_ns, double after_ns)
{
	struct short_text result = {};

	if (before_ns <= 0)
		return result;

	double ratio = after_ns / before_ns, percent = 100 * (ratio - 1);

	if (ratio >= 10)
		snprintf(result.text, sizeof(result.text), "%.0fx", ratio);
	else if (fabs(percent) < 0.5)
		strcpy(result.text, "0%");
	else /* -100% is kept for what is gone. */
		snprintf(result.text, sizeof(result.text), "%+.0f%%",
			 after_ns > 0 ? fmax(percent, -99) : percent);
	return result;
}

static struct short_text name_of(enum change change)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%s", change_name(change));
	return result;
}

struct short_text diff_figure(const struct comparison *figure, enum side side)
{
	return figure->unmeasured[side] ? name_of(CHANGE_UNMEASURED) : diff_time(figure->ns[side]);
}

struct short_text diff_verdict(const struct comparison *figure)
{
	if (figure->change == CHANGE_UNMEASURED)
		return (struct short_text){};
	if (figure->unclear)
		return (struct short_text){ "unclear" };
	if (figure->change == CHANGE_SAME || figure->change == CHANGE_NEW)
		return name_of(figure->change);
	return diff_growth(figure->ns[BEFORE], figure->ns[AFTER]);
}

/* Adds a part to text that is NULL or empty at first. */
static void append(char **text, const char *separator, const char *part)
{
	_cleanup_free_ char *before = *text;
	bool is_first = !before || !*before;

	*text = xasprintf("%s%s%s", before ?: "", is_first ? "" : separator, part);
}

char *diff_describe_side(const struct diff *diff, enum side side)
{
	char *text = xstrdup(diff->sides[side].view->capture->info.target);

	append(&text, ", ", format_duration(diff->sides[side].length_ns).text);
	return text;
}

char *diff_describe_scale(const struct diff *diff)
{
	struct short_text length = format_duration(diff->sides[AFTER].length_ns);
	double scale = diff->noise.scale[BEFORE];

	if (diff->options->kind == PROFILE_REQUEST)
		return xstrdup("Times are those of an average request.");
	if (diff->noise.whole_runs)
		return xstrdup("Times are thread time over each whole run.");
	if (fabs(scale - 1) < 0.005)
		return xasprintf("Times are thread time in %s.", length.text);
	return xasprintf("Times are thread time in %s: those before are scaled by %.3g.",
			 length.text, scale);
}

static double state_growth_ns(const struct diff *diff, enum thread_state state)
{
	return comparison_changed(&diff->states[state]) ? comparison_delta_ns(&diff->states[state])
							: 0;
}

static bool has_more_work(const struct diff *diff)
{
	vec_for_each(row, &diff->rows)
		if (row->time.more_work)
			return true;
	return false;
}

char *diff_describe_shift(const struct diff *diff)
{
	double running_ns = state_growth_ns(diff, STATE_RUNNING);
	double freed_ns =
		-state_growth_ns(diff, STATE_BLOCKED) - state_growth_ns(diff, STATE_THROTTLED);

	if (has_more_work(diff))
		return xasprintf("%.3g times as many requests were served, and thread time grows "
				 "with the work.",
				 diff->work_ratio);
	/* Whole runs do the same work, so there more running is a cost. */
	if (diff->noise.whole_runs || running_ns <= 0 || freed_ns < running_ns)
		return NULL;
	return xstrdup(
		"Waits shrank: more running and queueing for a CPU may just be more work done.");
}

/* "1 gone, 2 grew", or NULL if no row has one of these labels. */
static char *count_labels(const struct diff *diff, const char *const *labels)
{
	char *text = NULL;

	for (; *labels; labels++) {
		size_t count = 0;

		vec_for_each(row, &diff->rows)
			count += strcmp(diff_row_label(row), *labels) == 0;

		_cleanup_free_ char *part = xasprintf(
			"%zu %s%s", count, strcmp(*labels, "more work") ? "" : "with ", *labels);

		if (count)
			append(&text, ", ", part);
	}
	return text;
}

static char *count_unknowns(const struct diff *diff)
{
	return count_labels(diff, (const char *const[]){ "unclear", "not measured", NULL });
}

char *diff_describe_changes(const struct diff *diff)
{
	static const char *const changes[] = { "gone", "shrank", "faster",    "slower",
					       "grew", "new",    "more work", NULL };
	_cleanup_free_ char *changed = count_labels(diff, changes);
	_cleanup_free_ char *unknown = count_unknowns(diff);
	size_t same = 0;

	if (diff->total.change == CHANGE_UNMEASURED)
		return xstrdup("Nothing was measured on both sides");
	vec_for_each(row, &diff->rows)
		same += !diff_row_is_notable(row);

	_cleanup_free_ char *rest = xasprintf("%zu within the noise", same);
	char *text = changed ? xasprintf("Findings: %s", changed)
			     : xstrdup("No finding changed by more than the noise");

	if (changed && same)
		append(&text, "; ", rest);
	if (unknown)
		append(&text, "; ", unknown);
	return text;
}

char *diff_describe_finding(const struct diff_row *row)
{
	const struct finding *finding = diff_row_finding(row);

	return xasprintf("%s%s%s%s", kind_name(finding->kind), *finding->resource ? " " : "",
			 finding->resource, finding->idle ? " (idle)" : "");
}

char *diff_describe_stack(const struct diff *diff, const struct diff_row *row)
{
	return call_path(diff->sides[diff_row_side(row)].view, diff_row_finding(row)->user_stack);
}

char *diff_describe_waits(const struct diff_row *row)
{
	_cleanup_free_ char *times = NULL;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (row->heaviest[side] && row->heaviest[side]->p99_ns)
			append(&times, " -> ", format_duration(row->heaviest[side]->p99_ns).text);

	char *text = xasprintf("%s%s", times ? "p99 " : "", times ?: "");
	_cleanup_free_ char *means =
		xasprintf("typical wait %s -> %s", diff_figure(&row->wait_length, BEFORE).text,
			  diff_figure(&row->wait_length, AFTER).text);

	if (comparison_changed(&row->wait_length))
		append(&text, ", ", means);
	if (row->time.unclear && !diff_row_changed(row))
		append(&text, "; ", "too few or too uneven to tell: record for longer");
	return text;
}

/* The first figure of requests that failed the gate, or NULL. */
static const struct comparison *failed_requests(const struct diff_service *service, char **what)
{
	const struct comparison *p99 = &service->percentiles[DIFF_P99];

	if (!service->mean.fails && !p99->fails)
		return NULL;

	_cleanup_free_ char *name = diff_describe_service(service);

	*what = xasprintf("the %s of %s", service->mean.fails ? "mean" : "p99", name);
	return service->mean.fails ? &service->mean : p99;
}

static bool has_unclear_requests(const struct diff *diff)
{
	for (const struct diff_service *service = NULL;
	     (service = diff_next_service(diff, service));)
		if (service->mean.unclear || service->percentiles[DIFF_P99].unclear)
			return true;
	return false;
}

char *diff_describe_gate(const struct diff *diff)
{
	const struct comparison *worst = NULL;
	double limit = diff->options->fail_above_percent;
	_cleanup_free_ char *what = NULL, *unknown = count_unknowns(diff);

	if (!diff->options->has_gate)
		return NULL;
	if (diff->total.change == CHANGE_UNMEASURED)
		return xstrdup("nothing to compare: a side did not measure what was asked for");
	if (has_unclear_requests(diff))
		append(&unknown, "; ", "the requests' latency is unclear");
	if (!diff->failures)
		return xasprintf("no regression above %g%%%s%s", limit, unknown ? "; " : "",
				 unknown ?: "");
	vec_for_each(row, &diff->rows) {
		if (row->time.fails) {
			what = diff_describe_finding(row);
			worst = &row->time;
			break;
		}
	}
	vec_for_each(service, &diff->services)
		worst = worst ?: failed_requests(service, &what);
	worst = worst ?: failed_requests(&diff->requests, &what) ?: &diff->total;
	return xasprintf("regression above %g%%: %s went from %s to %s", limit,
			 what ?: "the total of all findings", diff_time(worst->ns[BEFORE]).text,
			 diff_time(worst->ns[AFTER]).text);
}

char *diff_describe_gaps(const struct diff *diff)
{
	const char *const lacks[GAP_COUNT] = {
		[GAP_ALL_THREADS] = "any thread (for --thread give a name, since tids differ)",
		[GAP_THREADS] = "the threads that -t left out",
		[GAP_CPU_SAMPLES] = "on-CPU stacks",
		[GAP_TASKS] = task_traits_of_all(diff_capture_with_tasks(diff))->plural,
	};
	char *text = NULL;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (enum gap gap = GAP_NONE + 1; gap < GAP_COUNT; gap++) {
			_cleanup_free_ char *part =
				xasprintf("Not measured %s, so not compared: %s.", side_name(side),
					  lacks[gap]);

			if (diff->sides[side].gaps[gap])
				append(&text, " ", part);
		}
	}
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		_cleanup_free_ char *part =
			xasprintf("Not measured %s, so not compared: requests.", side_name(side));

		if (!diff->requests.timed[side] && diff->requests.timed[!side])
			append(&text, " ", part);
	}
	if (diff->requests.differ)
		append(&text, " ",
		       "The two sides timed different requests, so those are not compared.");
	return text;
}

char *diff_describe_losses(const struct diff *diff)
{
	char *text = NULL;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		_cleanup_free_ char *note = profile_loss_note(diff->sides[side].view->capture);
		_cleanup_free_ char *part =
			note ? xasprintf("%s: %s", side_name(side), note) : NULL;
		_cleanup_free_ char *sampled =
			xasprintf("%s: 1/%" PRIu64
				  " of this long capture was read in full, and a sample of the "
				  "rest; see --memory",
				  side_name(side), diff->sides[side].view->capture->slice_stride);

		if (part)
			append(&text, "; ", part);
		if (diff->sides[side].view->capture->slice_stride > 1)
			append(&text, "; ", sampled);
	}
	return text;
}
