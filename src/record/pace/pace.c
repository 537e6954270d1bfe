#include "record/pace/pace.h"

#include <sys/param.h>

#include "base/units.h"

#define STEP_NS (100 * NS_PER_MS)
/* Such a lock is then the limit, as one busy CPU would be, and each record adds to its holds. */
#define CONTENDED_ABOVE_SHARE 0.05

enum {
	/* Short waits a second, which cost about a quarter of a percent of the CPU. */
	BRIEF_RATE_PER_CPU = 50,
	/* A sample then stands for 16 ms, which is about what an on-CPU sample does. */
	MAX_STRETCH_SHIFT = 4,
};

void pace_init(struct pace *pace, uint64_t max_rate, bool spare_cpus)
{
	*pace = (struct pace){ .shares.max_rate = max_rate,
			       .brief.max_shift = MAX_STRETCH_SHIFT,
			       .spare_cpus = spare_cpus };
}

void pace_deinit(struct pace *pace)
{
	shares_deinit(&pace->shares);
	headroom_deinit(&pace->headroom);
}

void pace_start(struct pace *pace, uint64_t now_ns)
{
	/* Those that were there before us do not come and go too fast. */
	pace->since_ns = pace->shares.young_since_ns = now_ns;
}

void pace_count(struct pace *pace, const struct stack_record *record)
{
	bool is_wait = record->header.type == RECORD_WAIT;
	/* A longer stretch would not make these fewer. */
	bool only_sampled = is_wait && record->own_shift < MAX_STRETCH_SHIFT;

	CPU_SET(record->cpu, &pace->headroom.used);
	/* A wait that a window's end goes through is recorded whatever the threshold. */
	if (record->spans[0].flags & SPAN_CLIPPED_END)
		return;
	pace->records++;
	shares_count(&pace->shares, &record->header.thread, is_wait ? CLAIM_WAITS : CLAIM_SAMPLES,
		     record->own_shift);
	for (size_t i = 0; i < record->span_count && i < MAX_SPANS; i++)
		only_sampled &= record->spans[i].weight_ns > record->spans[i].duration_ns;
	pace->brief.records += only_sampled;
}

uint32_t pace_steer_stretch(struct pace *pace, uint64_t elapsed_ns, uint32_t shift)
{
	headroom_look(&pace->headroom);
	pace->cpus_were_busy |= pace->headroom.busy;
	pace->brief.max_rate = BRIEF_RATE_PER_CPU * MAX(pace->headroom.used_count, 1);
	/* A step holds only a few sparse samples, so this goes by many steps. */
	pace->runtime_lock_share +=
		((double)pace->runtime_lock_ns / (double)elapsed_ns - pace->runtime_lock_share) / 8;
	pace->runtime_lock_ns = 0;
	if (!pace->headroom.busy && pace->runtime_lock_share <= CONTENDED_ABOVE_SHARE)
		pace->brief.records = 0;
	return governor_steer(&pace->brief, elapsed_ns, shift);
}

/* Returns whether any thread's shifts may have changed. */
static bool publish_shares(struct pace *pace, struct tracer *tracer)
{
	volatile struct recorder_control *control = tracer_control(tracer);
	bool changed = false;

	control->young_since_ns = pace->shares.young_since_ns;
	pace->any_threshold_raised = false;
	map_for_each(entry, &pace->shares.by_key) {
		struct share *share = entry->pointer;
		struct share_shifts shifts = share_own_shifts(share);

		pace->any_threshold_raised |= shifts.waits > 0;
		/* Processes grow out of a service's share for the young. */
		changed |= share->key == share->service && (shifts.waits || shifts.samples);
		if (!memcmp(&shifts, &share->published, sizeof(shifts)))
			continue;
		changed = true;
		if (tracer_set_shifts(tracer, share->key, shifts)) {
			share->published = shifts;
			continue;
		}
		/* With so many raised, the budget can be kept only at the cost of all. */
		control->threshold_shift = MAX(control->threshold_shift, shifts.waits);
		share->claims[CLAIM_WAITS].shift = share->claims[CLAIM_SAMPLES].shift = 0;
	}
	return changed;
}

bool pace_steer(struct pace *pace, uint64_t counted_ns, struct tracer *tracer)
{
	volatile struct recorder_control *control = tracer_control(tracer);
	const uint32_t least_shift = control->threshold_shift,
		       stretch_shift = control->stretch_shift;
	const uint64_t elapsed_ns = counted_ns - pace->since_ns;

	/* A storm is met sooner, before it fills the rings and raises everyone's threshold. */
	if (elapsed_ns < (pace->records > 2 * pace->shares.max_rate ? STEP_NS / 10 : STEP_NS))
		return false;
	pace->records = 0;
	pace->since_ns = counted_ns;
	shares_steer(&pace->shares, counted_ns, elapsed_ns, least_shift);
	/* The kernel side raised it when the rings filled. As it falls, the shares take over. */
	if (least_shift)
		control->threshold_shift = least_shift - 1;
	if (pace->spare_cpus)
		control->stretch_shift = pace_steer_stretch(pace, elapsed_ns, stretch_shift);
	if (control->stretch_shift > least_shift)
		pace->most_stretch_shift = MAX(pace->most_stretch_shift, control->stretch_shift);
	if (publish_shares(pace, tracer) || least_shift || control->stretch_shift != stretch_shift)
		__atomic_fetch_add(&control->shifts_version, 1, __ATOMIC_SEQ_CST);
	return true;
}
