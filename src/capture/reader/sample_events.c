#include "capture/reader/sample_events.h"

#include <sys/param.h>

#include "base/units.h"

#define CLIPPED (EVENT_CLIPPED_START | EVENT_CLIPPED_END)

static struct time_span span_of(const struct capture_event *event)
{
	return (struct time_span){ event->start_ns, event->start_ns + event->duration_ns };
}

/* Who woke it, or had the CPU, is left to the draw: threads times threads would be too many. */
static struct event_kind *kind_of(struct event_sampler *sampler, const struct capture_event *event)
{
	bool whole = event->weight_ns <= event->duration_ns;
	const uint64_t key[] = {
		map_pair(event->thread, event->resource),
		map_pair(event->user_stack, event->kernel_stack),
		map_pair(event->call, event->operation),
		map_pair((uint32_t)event->flags << 16 | event->task_state,
			 event->state << 16 | event->wake_source << 8 |
				 (whole ? octave_of(event->duration_ns) : 0)),
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(key); i++)
		hash = hash_number(hash + key[i]);

	struct map_entry *number = map_insert(&sampler->numbers, hash);

	if (!number->value) {
		vec_push(&sampler->kinds, { .whole_waits = whole });
		number->value = sampler->kinds.count;
	}
	return &sampler->kinds.items[number->value - 1];
}

void events_survey(void *context, uint32_t id, const union capture_row *row)
{
	struct event_sampler *sampler = context;
	const struct capture_event *event = &row->events;
	struct event_kind *kind = kind_of(sampler, event);

	kind->count++;
	if (kind->whole_waits && event->duration_ns > kind->longest.to_ns - kind->longest.from_ns) {
		kind->longest = span_of(event);
		kind->longest_id = id;
	}
	sampler->counts[octave_of(event->weight_ns)]++;
	sampler->weights_ns[octave_of(event->weight_ns)] += (double)event->weight_ns;
	sampler->allowance.table_rows = id;
	detail_count(sampler->detail, span_of(event), EVENT_COST);
}

static double rows_at_threshold(const struct event_sampler *sampler, uint64_t threshold_ns)
{
	double rows = 0;

	for (unsigned int octave = 0; octave < OCTAVES; octave++)
		rows += MIN((double)sampler->counts[octave],
			    sampler->weights_ns[octave] / (double)threshold_ns);
	return rows;
}

static uint64_t rows_at_quota(const struct event_sampler *sampler, uint64_t quota)
{
	uint64_t rows = 0;

	vec_for_each(kind, &sampler->kinds)
		rows += MIN(kind->count, quota);
	return rows;
}

void events_plan(struct event_sampler *sampler, uint64_t rows)
{
	/* Two weights below this sum to a time that the reader would accept. */
	const uint64_t max_threshold_ns = 1ULL << (OCTAVES - 3);
	uint64_t for_rare = rows / 3;

	sampler->threshold_ns = sampler->quota = 1;
	while (sampler->threshold_ns < max_threshold_ns &&
	       rows_at_threshold(sampler, sampler->threshold_ns) > (double)(rows - for_rare))
		sampler->threshold_ns += sampler->threshold_ns / 4 + 1;
	while (sampler->quota < for_rare && rows_at_quota(sampler, 2 * sampler->quota) <= for_rare)
		sampler->quota *= 2;
	/* A long wait that is the only one of its kind has nothing else to speak for it. */
	vec_for_each(kind, &sampler->kinds)
		if (kind->longest_id)
			detail_want(sampler->detail, kind->longest,
				    (double)(kind->longest.to_ns - kind->longest.from_ns) /
					    kind->count);
}

static void take_in(struct capture_event *sample, const struct capture_event *event, uint32_t id)
{
	uint64_t weight_ns = sample->weight_ns + event->weight_ns;
	uint32_t left_out = sample->left_out + 1;

	if (hash_number(id) % (weight_ns ?: 1) < event->weight_ns)
		*sample = *event;
	sample->weight_ns = weight_ns;
	sample->left_out = left_out;
}

/* Merged windows have a clipped sample of a parked task from each window: too many to keep. */
static bool is_cut_off(const struct capture *capture, const struct capture_event *event)
{
	bool at_edge = event->start_ns < NS_PER_S ||
		       span_of(event).to_ns + NS_PER_S > capture->info.window_ns;

	return event->flags & CLIPPED && (at_edge || !(event->flags & EVENT_TASK));
}

void events_keep(void *context, uint32_t id, const union capture_row *row)
{
	struct event_sampler *sampler = context;
	struct capture *capture = sampler->capture;
	struct capture_event event = row->events;
	struct event_kind *kind = kind_of(sampler, &event);

	if (kind->count <= sampler->quota || id == kind->longest_id ||
	    is_cut_off(capture, &event) || event.weight_ns >= sampler->threshold_ns) {
		vec_push(&capture->events, event);
		return;
	}
	if (detail_needs(sampler->detail, span_of(&event), id, &sampler->allowance)) {
		event.in_slice = detail_in_slice(sampler->detail, event.start_ns);
		vec_push(&capture->events, event);
		return;
	}
	if (!kind->open) {
		kind->open = capture->events.count;
		vec_push(&capture->events, event);
		return;
	}

	struct capture_event *sample = &capture->events.items[kind->open];

	take_in(sample, &event, id);
	if (sample->weight_ns >= sampler->threshold_ns ||
	    sample->left_out + 1U >= kind->count / sampler->quota)
		kind->open = 0;
}

void event_sampler_deinit(struct event_sampler *sampler)
{
	map_deinit(&sampler->numbers);
	vec_deinit(&sampler->kinds);
}
