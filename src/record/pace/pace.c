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
	*pace = (struct pace){ .all = { .max_rate = max_rate, .max_shift = SAMPLER_MAX_SHIFT },
			       .brief.max_shift = MAX_STRETCH_SHIFT,
			       .spare_cpus = spare_cpus };
}

void pace_deinit(struct pace *pace)
{
	headroom_deinit(&pace->headroom);
}

void pace_count(struct pace *pace, const struct stack_record *record)
{
	bool only_sampled = true;

	CPU_SET(record->cpu, &pace->headroom.used);
	if (record->header.type != RECORD_WAIT)
		return;
	for (size_t i = 0; i < record->span_count && i < MAX_SPANS; i++)
		only_sampled &= record->spans[i].weight_ns > record->spans[i].duration_ns;
	pace->all.waits++;
	pace->brief.waits += only_sampled;
}

void pace_steer(struct pace *pace, uint64_t now_ns, volatile struct recorder_control *control)
{
	uint64_t elapsed_ns = now_ns - pace->since_ns;

	if (elapsed_ns < STEP_NS)
		return;
	pace->since_ns = now_ns;

	uint32_t shift = control->threshold_shift;
	uint32_t steered = governor_steer(&pace->all, elapsed_ns, shift);

	/* The kernel side raises it too. */
	if (steered != shift)
		control->threshold_shift = steered;
	__atomic_fetch_add(&control->shifts_version, 1, __ATOMIC_SEQ_CST);
	if (!pace->spare_cpus)
		return;
	headroom_look(&pace->headroom);
	pace->cpus_were_busy |= pace->headroom.busy;
	pace->brief.max_rate = BRIEF_RATE_PER_CPU * (uint64_t)pace->headroom.used_count;
	/* A step holds only a few sparse samples, so this goes by many steps. */
	pace->runtime_lock_share +=
		((double)pace->runtime_lock_ns / (double)elapsed_ns - pace->runtime_lock_share) / 8;
	pace->runtime_lock_ns = 0;
	if (!pace->headroom.busy && pace->runtime_lock_share <= CONTENDED_ABOVE_SHARE)
		pace->brief.waits = 0;
	control->stretch_shift = governor_steer(&pace->brief, elapsed_ns, control->stretch_shift);
	if (control->stretch_shift > steered)
		pace->most_stretch_shift = MAX(pace->most_stretch_shift, control->stretch_shift);
}
