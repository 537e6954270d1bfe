/* How long the recorder sleeps. At few records a second, most of its cost is in waking up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero-initialise all but the first two, which are the recorder's options. */
struct sleeper {
	bool continuous, unattended;
	uint64_t polled_ns;
	bool quiet;             /* the last poll found so little that the next may come late */
	uint64_t deaf_until_ns; /* new mappings wake it no sooner */
	uint64_t earned_ns;     /* when it will have earned the wake-ups that those have had */
};

struct sleep_plan {
	int records_fd, mappings_fd;
	uint64_t due_ns; /* the latest that it may end */
	bool cpus_busy;
};

void sleeper_sleep(struct sleeper *sleeper, const struct sleep_plan *plan);
/* After each poll. While `steering`, a threshold is raised and has to be looked after. */
void sleeper_note_poll(struct sleeper *sleeper, uint64_t events, bool steering);
