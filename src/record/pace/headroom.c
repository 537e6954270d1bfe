#include "record/pace/headroom.h"

/* Apart, because the CPU time that sparser sampling frees must not end it again. */
#define BUSY_ABOVE_SHARE 0.75
#define CALM_BELOW_SHARE 0.6

static double busy_share(const cpu_times *now, const cpu_times *before, const cpu_set_t *cpus)
{
	cpu_times spent = {};
	uint64_t idle_ns = 0, all_ns = 0;

	vec_for_each(time, now)
		if (CPU_ISSET(time->cpu, cpus))
			vec_push(&spent, *time);
	cpu_times_subtract(&spent, before);
	vec_for_each(time, &spent) {
		idle_ns += time->ns[CPU_IDLE] + time->ns[CPU_IOWAIT];
		for (int use = 0; use < CPU_USE_COUNT; use++)
			all_ns += time->ns[use];
	}
	vec_deinit(&spent);
	return all_ns ? 1 - (double)idle_ns / (double)all_ns : 0;
}

void headroom_look(struct headroom *headroom)
{
	int used_count = CPU_COUNT(&headroom->used);
	/* A target at rest is not worth reading /proc/stat for, which is slow on a large host. */
	cpu_times now = used_count ? cpu_times_read() : (cpu_times){};
	double share = busy_share(&now, &headroom->before, &headroom->used);

	/* One look spans only a few ticks of the kernel's counters. */
	headroom->busy_share += (share - headroom->busy_share) / 2;
	headroom->busy =
		headroom->busy_share > (headroom->busy ? CALM_BELOW_SHARE : BUSY_ABOVE_SHARE);
	headroom->used_count = used_count ?: headroom->used_count;
	CPU_ZERO(&headroom->used);
	headroom_deinit(headroom);
	headroom->before = now;
}

void headroom_deinit(struct headroom *headroom)
{
	vec_deinit(&headroom->before);
}
