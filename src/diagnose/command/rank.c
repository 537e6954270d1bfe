#include "diagnose/command/rank.h"

#include <sys/param.h>

#include "base/buckets.h"
#include "base/units.h"
#include "diagnose/command/replay.h"

/* Parts of the elapsed time. */
#define MAJOR_WAIT 0.1
#define MAJOR_CPU 0.5
#define PREDICTED_SHARE 0.05
#define MAJOR_NS (50 * NS_PER_MS)
/* With less gain than this part of its time on the path, something else has taken over. */
#define FULL_GAIN 0.9

static void sum_path(const struct view *view, struct findings *findings)
{
	const struct critical_path *path = view->critical_path;
	_cleanup_(map_deinit) struct map by_thread = {};

	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		uint32_t number = findings->of_event[id];
		uint32_t thread = view->capture->events.items[id].thread;

		if (!number || !path->event_ns[id])
			continue;

		struct finding *finding = &findings->ranked.items[number - 1];
		uint64_t ns = map_insert(&by_thread, map_pair(number, thread))->value +=
			path->event_ns[id];

		finding->critical_ns += path->event_ns[id];
		if (ns >= map_value(&by_thread, map_pair(number, finding->critical_thread)))
			finding->critical_thread = thread;
	}
}

/* They have no thread time: the samples of other threads stand for that already. */
static void add_unsampled(const struct critical_path *path, struct findings *findings)
{
	vec_for_each(time, &path->unsampled)
		vec_push(&findings->ranked,
			 { .kind = KIND_CPU,
			   .resource = "",
			   .function = "",
			   .critical_ns = time->ns,
			   .thread = time->thread,
			   .critical_thread = time->thread,
			   .thread_count = 1,
			   .advice = "it ran too briefly for a sample: raise --frequency" });
}

static enum severity severity_of(const struct finding *finding, uint64_t elapsed_ns)
{
	double needed = finding->kind == KIND_CPU ? MAJOR_CPU : MAJOR_WAIT;

	if (finding->idle || finding->kind == KIND_DEADLOCK)
		return finding->severity;
	return finding->critical_ns >= MAJOR_NS &&
			       (double)finding->critical_ns >= needed * (double)elapsed_ns
		       ? SEVERITY_MAJOR
		       : SEVERITY_MINOR;
}

static int most_critical_first(const void *left, const void *right, void *items)
{
	const struct finding *findings = items;
	const struct finding *a = &findings[*(const uint32_t *)left],
			     *b = &findings[*(const uint32_t *)right];

	return COMPARE(b->kind == KIND_DEADLOCK, a->kind == KIND_DEADLOCK) ?: COMPARE(b->critical_ns, a->critical_ns) ?: COMPARE(a, b);
}

static void reorder(const struct view *view, struct findings *findings)
{
	size_t count = findings->ranked.count;
	_cleanup_free_ uint32_t *order = xcalloc(count + 1, sizeof(*order));
	_cleanup_free_ uint32_t *numbers = xcalloc(count + 1, sizeof(*numbers));
	_cleanup_free_ struct finding *before = xcalloc(count + 1, sizeof(*before));

	for (uint32_t i = 0; i < count; i++) {
		order[i] = i;
		before[i] = findings->ranked.items[i];
	}
	qsort_r(order, count, sizeof(*order), most_critical_first, before);
	for (uint32_t i = 0; i < count; i++)
		numbers[order[i] + 1] = i + 1;
	for (uint32_t i = 0; i < count; i++) {
		struct finding *finding = &findings->ranked.items[i];

		*finding = before[order[i]];
		/* Only one that comes earlier can have told its story. */
		finding->cause_of =
			numbers[finding->cause_of] <= i ? numbers[finding->cause_of] : 0;
	}
	for (uint32_t id = 1; id < view->capture->events.count; id++)
		findings->of_event[id] = numbers[findings->of_event[id]];
}

static const char *limit_of(const struct view *view, struct findings *findings,
			    const struct replay_result *result)
{
	if (result->cpu_bound)
		return "the CPUs";
	if (!result->successor)
		return "another branch";

	const struct finding *next = &findings->ranked.items[result->successor - 1];
	const struct capture_process *process = capture_thread_process(view->capture, next->thread);

	if (next->kind == KIND_RUNQUEUE)
		return "the CPUs";
	return arena_printf(&findings->arena, "%s%s%s in %s", kind_name(next->kind),
			    *next->resource ? " " : "", next->resource,
			    *process->command_line ? process->command_line : process->comm);
}

static void predict(const struct view *view, struct findings *findings)
{
	_cleanup_(replay_destroyp) struct replay *replay =
		replay_create(view->critical_path, findings);

	vec_for_each(finding, &findings->ranked) {
		if (!finding->event ||
		    (double)finding->critical_ns < PREDICTED_SHARE * (double)findings->elapsed_ns)
			continue;

		struct replay_result result =
			replay_without(replay, 1 + (finding - findings->ranked.items));
		double gain_ns = (double)(findings->elapsed_ns - result.elapsed_ns);

		finding->predicted =
			(struct prediction){ .figure = PREDICTED_ELAPSED, .ns = result.elapsed_ns };
		if (gain_ns < FULL_GAIN * (double)finding->critical_ns)
			finding->predicted.limit = limit_of(view, findings, &result);
	}
}

static bool graph_is_whole(const struct capture *capture, const struct critical_path *path)
{
	double ns = (double)path->task_ns;

	vec_for_each(loss, &capture->losses)
		ns += (double)loss->lost_ns;
	return ns <= PREDICTED_SHARE * (double)critical_path_ns(path);
}

void rank_by_critical_path(const struct view *view, struct findings *findings, bool whole)
{
	const struct critical_path *path = view->critical_path;

	if (!path || view->ranged)
		return;
	findings->elapsed_ns = critical_path_ns(path);
	sum_path(view, findings);
	if (whole && !view->filters.count)
		add_unsampled(path, findings);
	vec_for_each(finding, &findings->ranked)
		finding->severity = severity_of(finding, findings->elapsed_ns);
	reorder(view, findings);
	if (graph_is_whole(view->capture, path))
		predict(view, findings);
}
