#include "record/source.h"

DECLARE_REGISTRY(record_sources, struct record_source);

struct error *sources_create(struct sources *sources, struct recorder *recorder, bool early)
{
	registry_for_each(kind, record_sources) {
		void *state = NULL;

		if ((*kind)->is_early == early)
			TRY((*kind)->create(recorder, &state));
		if (state)
			vec_push(&sources->running, { *kind, state });
	}
	return NULL;
}

void sources_deinit(struct sources *sources)
{
	sources_call(sources, destroy);
	vec_deinit(&sources->running);
}

struct error *sources_start(const struct sources *sources)
{
	vec_for_each(source, &sources->running)
		if (source->kind->start)
			TRY(source->kind->start(source->state));
	return NULL;
}

uint64_t sources_due_ns(const struct sources *sources, uint64_t latest_ns)
{
	vec_for_each(source, &sources->running) {
		uint64_t due_ns =
			source->kind->due_ns ? source->kind->due_ns(source->state) : latest_ns;

		latest_ns = due_ns < latest_ns ? due_ns : latest_ns;
	}
	return latest_ns;
}

const char *sources_meet_process(const struct sources *sources, const struct identity *thread)
{
	const char *runtime = NULL;

	vec_for_each(source, &sources->running)
		if (source->kind->meet_process)
			runtime = source->kind->meet_process(source->state, thread) ?: runtime;
	return runtime;
}
