#include "profile/requests.h"

#include <math.h>

#include "diagnose/requests/branches.h"
#include "diagnose/requests/traffic.h"

/* What the stack does not show. */
static const char *state_words(const struct step *step)
{
	static const char *const words[KIND_COUNT] = {
		[KIND_RUNQUEUE] = "runnable", [KIND_THROTTLED] = "throttled"
	};
	bool has_stack = step->key.user_stack || step->key.kernel_stack;

	if (step->key.type != STEP_THREAD)
		return step_resource(step);
	if (step->key.kind == KIND_CPU && (step->queued || !has_stack))
		return "running";
	return words[step->key.kind] ?: has_stack ? "" : "unknown";
}

static const char *marker_of(struct profile *profile, const struct step *step)
{
	const char *what = state_words(step);

	if (!*what && !step->queued)
		return NULL;

	_cleanup_free_ char *marker = xasprintf("[%s%s%s]", step->queued ? "queued" : "",
						step->queued && *what ? ": " : "", what);

	return intern_get(&profile->text, intern_text(&profile->text, marker));
}

void request_profile_fill_with(struct profile *profile, const struct traffic *traffic,
			       struct id_list requests)
{
	const struct view *view = traffic->view;
	_cleanup_(intern_deinit) struct intern keys = {};
	_cleanup_(ledger_deinit) struct ledger ledger;

	ledger_init(&ledger, view, traffic->model, requests);
	for (uint32_t id = 1; id < ledger.steps.count; id++) {
		const struct step *step = &ledger.steps.items[id];

		if (step->cause != id ||
		    (step->event ? view->events[step->event].verdict == VERDICT_FILTERED
				 : view->filters.count > 0))
			continue;

		const char *comm = view->capture->threads.items[step->thread].comm;
		struct profile_sample sample = {
			.comm = *comm ? comm : "[unnamed]",
			.user_stack = step->key.user_stack,
			.kernel_stack = step->key.kernel_stack,
			.marker = marker_of(profile, step),
			.kind = step->key.kind,
			.weight_ns = llround(fmin(step->ns, 0x1p62 - (double)profile->total_ns))
		};

		if (!sample.weight_ns)
			continue;
		profile_samples_add(&profile->samples, &keys, &sample);
		profile->total_ns += sample.weight_ns;
	}
}

void request_profile_fill(struct profile *profile, const struct view *view)
{
	_cleanup_(traffic_destroyp) struct traffic *traffic = traffic_create(view);
	_cleanup_vec_ request_ids ids = {};
	size_t kept = 0;

	traffic_list(traffic, traffic_main_scope(traffic), &ids);
	vec_for_each(id, &ids)
		if (!traffic->long_polls[*id] || view->show_idle)
			ids.items[kept++] = *id;
	request_profile_fill_with(profile, traffic, (struct id_list){ ids.items, kept });
}
