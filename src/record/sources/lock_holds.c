/* Writes how long each pthread lock was held, for `locks --hold`. */
#include <inttypes.h>

#include "probe/holds.h"
#include "record/sources/probes.h"
#include "record/state.h"
#include "record/threads.h"

struct named_lock {
	uint32_t process;
	char *name;
};

struct hold_source {
	struct recorder *recorder;
	struct prober *prober;
	struct holds holds;
	VEC(struct named_lock) locks; /* as holds.locks */
};

/* A lock is named while its process lives. */
static void take_lock_call(void *context, const struct call *call, const struct hit *end)
{
	struct hold_source *source = context;
	const struct window *window = source->recorder->window;
	const struct lock_holds *lock = holds_take(&source->holds, call, end);

	if (!lock)
		return;
	if (source->locks.count < source->holds.locks.count)
		vec_push(&source->locks, {});

	struct named_lock *named = &source->locks.items[lock - source->holds.locks.items];
	const struct window_thread *thread = map_pointer(&window->threads, call->start.thread_key);

	if (named->process || !thread)
		return;
	named->process = thread->process->id;
	named->name = unwinder_name_data(window->unwinder, (pid_t)lock->pid, lock->address)
			      ?: xasprintf("0x%" PRIx64, lock->address);
}

static void end_window(void *state, struct window *window)
{
	struct hold_source *source = state;

	probes_finish(source->prober, window);
	for (size_t i = 0; i < source->locks.count; i++) {
		const struct lock_holds *lock = &source->holds.locks.items[i];

		if (lock->count && source->locks.items[i].process)
			capture_add(window->writer, TABLE_HOLDS,
				    &(struct capture_hold){
					    .process = source->locks.items[i].process,
					    .address = lock->address,
					    .size = lock->size,
					    .name = source->locks.items[i].name,
					    .count = lock->count,
					    .total_ns = lock->total_ns,
					    .max_ns = lock->max_ns,
				    });
	}
	window_add_loss(window, window->end_ns, (struct amount){ source->holds.left_out, 0 },
			"too many distinct locks to time", "record for a shorter time");
}

static void read_hits(void *state)
{
	struct hold_source *source = state;

	prober_read(source->prober, source->recorder->window->end_ns);
	prober_watch_open(source->prober);
}

static void destroy(void *state)
{
	struct hold_source *source = state;

	prober_destroyp(&source->prober);
	holds_deinit(&source->holds);
	vec_for_each(lock, &source->locks)
		free(lock->name);
	vec_deinit(&source->locks);
	free(source);
}

static struct error *create(struct recorder *recorder, void **state)
{
	static const struct spec locks = { .kind = SPEC_LOCKS, .text = "pthread locks" };

	if (!recorder->options.lock_holds)
		return NULL;

	struct hold_source *source = xcalloc(1, sizeof(*source));

	source->recorder = recorder;

	struct error *error = probes_set(recorder, &locks, take_lock_call, source, &source->prober);

	if (error)
		destroy(source);
	else
		*state = source;
	return error;
}

static void spill(void *state)
{
	const struct hold_source *source = state;

	prober_spill(source->prober);
}

static const struct record_source hold_source = {
	.create = create,
	.destroy = destroy,
	.poll = read_hits,
	.spill = spill,
	.end_window = end_window,
};
REGISTER(record_sources, hold_source);
