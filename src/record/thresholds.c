#include "record/thresholds.h"

#include "record/threads.h"

static void add_row(struct window *window, uint64_t time_ns, uint32_t process,
		    struct share_shifts shifts)
{
	capture_add(window->writer, TABLE_THRESHOLDS,
		    &(struct capture_threshold){
			    .time_ns = window_offset_ns(window, time_ns),
			    .threshold_ns = window->base_threshold_ns << shifts.waits,
			    .process = process,
			    .cpu_period_ns = window->info.cpu_period_ns << shifts.samples,
		    });
}

void thresholds_note_least(struct window *window, uint64_t time_ns, uint32_t shift)
{
	if (window->threshold_ns == window->base_threshold_ns << shift)
		return;
	window->threshold_ns = window->base_threshold_ns << shift;
	add_row(window, time_ns, 0, (struct share_shifts){ .waits = shift });
}

void thresholds_note_share(struct window *window, uint64_t time_ns, const struct shares *shares,
			   const struct share *share)
{
	struct window_process *process = map_pointer(&window->processes, share->key);
	struct share_shifts shifts = shares_in_force(shares, share);

	if (!process || !memcmp(&process->shifts, &shifts, sizeof(shifts)))
		return;
	process->shifts = shifts;
	add_row(window, time_ns, process->id, shifts);
}

void thresholds_note_all(struct window *window, uint64_t time_ns, const struct shares *shares)
{
	map_for_each(entry, &shares->by_key)
		thresholds_note_share(window, time_ns, shares, entry->pointer);
}
