#include "diagnose/view.h"

#include <sys/param.h>

#include "model/user_stack.h"

uint64_t view_weight_ns(const struct view *view, uint32_t event)
{
	const struct capture_event *row = &view->capture->events.items[event];

	if (!view->ranged)
		return row->weight_ns;
	if (!row->duration_ns)
		return row->start_ns >= view->since_ns && row->start_ns < view->until_ns
			       ? row->weight_ns
			       : 0;

	uint64_t from_ns = MAX(row->start_ns, view->since_ns);
	uint64_t to_ns = MIN(event_end_ns(row), view->until_ns);

	return from_ns < to_ns
		       ? (unsigned __int128)row->weight_ns * (to_ns - from_ns) / row->duration_ns
		       : 0;
}

const struct preset_rule *idle_rule(const struct view *view, uint32_t event)
{
	const struct capture_event *row = &view->capture->events.items[event];
	const struct user_facts *facts = &view->model->user[row->user_stack];

	return facts->idleness ?: facts->under ?: rules_match(&view->model->rules, RULE_THREAD, view->capture->threads.items[row->thread].comm);
}

const char *reason_text(enum reason reason)
{
	static const char *const texts[REASON_COUNT] = {
		[REASON_PRESET] = "known to a preset",
		[REASON_NO_CLIENT] = "waiting for clients",
		[REASON_EVENT_LOOP] = "event loop",
		[REASON_PARKED] = "parked",
		[REASON_TIMER] = "periodic timer",
		[REASON_SUPERVISING] = "waiting for others to end",
		[REASON_NO_INPUT] = "waiting for input",
	};

	return texts[reason] ?: "";
}
