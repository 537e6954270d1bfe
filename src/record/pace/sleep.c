#include "record/pace/sleep.h"

#include <poll.h>
#include <sys/param.h>

#include "base/units.h"

#define POLL_NS (20 * NS_PER_MS)
#define SPARING_POLL_NS (100 * NS_PER_MS)
#define QUIET_POLL_NS (500 * NS_PER_MS)
#define QUIET_EVENT_GAP_NS (2 * NS_PER_MS)
/*
 * A new program's files and cgroup are best looked at before it ends. But every exec on the host
 * wakes us, so beyond a burst and then two a second, they wait for one another.
 */
#define MAPPINGS_GAP_NS (10 * NS_PER_MS)
#define CROWDED_MAPPINGS_GAP_NS (200 * NS_PER_MS)
#define WAKEUP_PRICE_NS (500 * NS_PER_MS)
#define BURST_NS (20 * WAKEUP_PRICE_NS)

static int poll_until(struct pollfd *fds, size_t count, uint64_t end_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	return ppoll(fds, count,
		     &(struct timespec){ .tv_nsec = (long)(MAX(end_ns, now_ns) - now_ns) }, NULL);
}

static void pay_for_wakeup(struct sleeper *sleeper)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool crowded = sleeper->unattended && sleeper->earned_ns > now_ns + BURST_NS;

	if (!crowded)
		sleeper->earned_ns = MAX(sleeper->earned_ns, now_ns) + WAKEUP_PRICE_NS;
	sleeper->deaf_until_ns = now_ns + (crowded ? CROWDED_MAPPINGS_GAP_NS : MAPPINGS_GAP_NS);
}

void sleeper_sleep(struct sleeper *sleeper, const struct sleep_plan *plan)
{
	struct pollfd fds[] = {
		{ .fd = plan->records_fd, .events = POLLIN },
		{ .fd = plan->mappings_fd, .events = POLLIN },
	};
	uint64_t poll_ns = sleeper->quiet                           ? QUIET_POLL_NS
			   : sleeper->continuous || plan->cpus_busy ? SPARING_POLL_NS
								    : POLL_NS;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t end_ns = MIN(plan->due_ns, now_ns + poll_ns);

	if (sleeper->deaf_until_ns > now_ns &&
	    poll_until(fds, 1, MIN(sleeper->deaf_until_ns, end_ns)))
		return;
	poll_until(fds, ARRAY_SIZE(fds), end_ns);
	if (sleeper->continuous && fds[1].revents)
		pay_for_wakeup(sleeper);
}

void sleeper_note_poll(struct sleeper *sleeper, uint64_t events, bool steering)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	sleeper->quiet = sleeper->unattended && !steering &&
			 events * QUIET_EVENT_GAP_NS < now_ns - sleeper->polled_ns;
	sleeper->polled_ns = now_ns;
}
