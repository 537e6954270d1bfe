#include "agent/common/encoded_profile.h"

#include "base/units.h"
#include "render/export/pprof.h"

enum {
	PUSH_MAX_SAMPLES = 16000,
	/* Pyroscope refuses for ever what is over its burst of 2 MiB, labels included. */
	PUSH_MAX_BYTES = 1536 * KIB,
	SCRAPE_MAX_BYTES = 16 * MIB,
};

static void use_parca_types(struct pprof_options *pprof, enum profile_kind kind)
{
	static const struct pprof_type samples = { "samples", "count" };
	static const struct pprof_type wallclock = { "wallclock", "nanoseconds" };

	if (kind == PROFILE_CPU) {
		pprof->sample_type = samples;
		pprof->value_ns = pprof->period;
	} else if (kind == PROFILE_OFFCPU) {
		pprof->sample_type = wallclock;
		pprof->period_type = samples;
	} else if (kind == PROFILE_WALL) {
		pprof->sample_type.name = "time";
		pprof->period_type = wallclock;
	}
}

static struct error *encode(const struct profile *profile, const struct view *view,
			    const struct encoding_options *options, struct encoded_profile *out)
{
	struct pprof_options pprof = pprof_default_options(profile);
	_cleanup_fclose_ FILE *stream = open_memstream(&out->bytes, &out->size);

	pprof.start_unix_ns += view->since_ns;
	pprof.duration_ns = view->until_ns - view->since_ns;
	pprof.thread_labels = !options->for_push || options->for_parca;
	/* Parca stores only the labels of a series, and a scraped profile can set none. */
	pprof.label_frames = options->for_parca;
	pprof.max_samples = options->for_push ? PUSH_MAX_SAMPLES : 0;
	pprof.max_bytes = options->for_push ? PUSH_MAX_BYTES : SCRAPE_MAX_BYTES;
	if (options->for_parca)
		use_parca_types(&pprof, options->kind);
	return stream ? pprof_write(profile, &pprof, stream)
		      : error_from_errno("cannot encode a profile");
}

struct error *encoded_profile_create(const struct view *view, struct id_list events,
				     const struct encoding_options *options,
				     struct encoded_profile *out)
{
	/* Shallow copies with only the chosen events, so that the cost follows their number. */
	struct capture capture = *view->capture;
	struct model model = *view->model;
	struct view part = *view;
	_cleanup_free_ struct capture_event *rows = xcalloc(events.count + 1, sizeof(*rows));
	_cleanup_free_ struct judgement *judged = xcalloc(events.count + 1, sizeof(*judged));
	_cleanup_free_ struct event_class *classes = xcalloc(events.count + 1, sizeof(*classes));
	size_t count = 1;

	for (size_t i = 0; i < events.count; i++) {
		if (options->hide_idle && view->events[events.ids[i]].idle)
			continue;
		rows[count] = capture.events.items[events.ids[i]];
		classes[count] = model.events[events.ids[i]];
		judged[count++] = view->events[events.ids[i]];
	}
	capture.events.items = rows;
	capture.events.count = count;
	model.capture = part.capture = &capture;
	model.events = classes;
	part.model = &model;
	part.events = judged;

	_cleanup_(profile_destroyp) struct profile *profile = profile_create(&part, options->kind);

	return encode(profile, view, options, out);
}

struct error *encoded_requests_create(const struct view *view, const struct traffic *traffic,
				      struct id_list requests,
				      const struct encoding_options *options,
				      struct encoded_profile *out)
{
	_cleanup_(profile_destroyp) struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->capture = view->capture;
	profile->kind = PROFILE_REQUEST;
	if (requests.count)
		request_profile_fill_with(profile, traffic, requests);
	profile_samples_sort(&profile->samples);
	return encode(profile, view, options, out);
}

bool events_have_work(const struct view *view, struct id_list events, enum profile_kind kind)
{
	for (size_t i = 0; i < events.count; i++)
		if (!view->events[events.ids[i]].idle && profile_takes(view, kind, events.ids[i]))
			return true;
	return false;
}
