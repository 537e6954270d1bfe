#include "trace/map_changes.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/units.h"
#include "bpf/map_changes.h"
#include "trace/kernel_types.h"
#include "trace/loader.h"
#include "trace/ring.h"
#include "trace/target.h"

#include "bpf/map_changes.skel.h"

struct map_changes {
	struct map_changes_bpf *bpf;
	struct ring ring;
	uint64_t lost;
	map_event_handler *handler;
	void *context;
};

struct error *map_changes_create(map_event_handler *handler, void *context,
				 struct map_changes **out)
{
	_cleanup_(map_changes_destroyp) struct map_changes *changes = xcalloc(1, sizeof(*changes));
	_cleanup_(kernel_types_deinit) struct kernel_types types = {};

	changes->handler = handler;
	changes->context = context;
	TRY(loader_prepare());
	TRY(kernel_types_init(&types));

	struct map_changes_bpf *bpf = changes->bpf =
		map_changes_bpf__open_opts(&types.open_options);

	if (!bpf)
		return loader_error(errno, "open the BPF programs");
	bpf->rodata->calls = (struct map_calls){ SYS_mmap, SYS_mprotect };
	TRY(target_make_filter(&(struct target){ .mode = TARGET_ALL },
			       &bpf->rodata->target_filter));
	TRY(kernel_types_subset(&types, bpf->obj));
	if (map_changes_bpf__load(bpf) || map_changes_bpf__attach(bpf))
		return loader_error(errno, "load BPF programs");
	TRY(ring_init(&changes->ring, bpf->maps.changes, sizeof(struct map_change)));
	*out = take_ptr(&changes);
	return NULL;
}

void map_changes_destroy(struct map_changes *changes)
{
	ring_deinit(&changes->ring);
	map_changes_bpf__destroy(changes->bpf);
	free(changes);
}

int map_changes_fd(const struct map_changes *changes)
{
	return bpf_map__fd(changes->bpf->maps.changes);
}

static void take_change(void *context, const struct record_header *record)
{
	static const enum map_event_kind kinds[] = {
		[MAP_CHANGE_CODE] = MAP_EVENT_CHANGED,
		[MAP_CHANGE_EXEC] = MAP_EVENT_EXEC,
		[MAP_CHANGE_FORK] = MAP_EVENT_FORK,
		[MAP_CHANGE_EXIT] = MAP_EVENT_EXIT,
	};
	const struct map_changes *changes = context;
	const struct map_change *change = (const void *)record;
	struct map_event event = {
		.kind = kinds[change->kind],
		.time_ns = change->time_ns,
		.pid = (pid_t)change->pid,
		.tid = (pid_t)change->tid,
		.parent = (pid_t)change->parent,
		.region = { .start = change->start, .end = roundup(change->end, getpagesize()) },
	};

	changes->handler(changes->context, event);
	/* The kernel has mapped the program and its loader without a system call. */
	if (event.kind == MAP_EVENT_EXEC) {
		event.kind = MAP_EVENT_CHANGED;
		changes->handler(changes->context, event);
	}
}

void map_changes_read(struct map_changes *changes)
{
	uint64_t lost = __atomic_load_n(&changes->bpf->bss->lost, __ATOMIC_RELAXED);

	ring_read(&changes->ring, take_change, changes);
	if (lost != changes->lost)
		changes->handler(changes->context,
				 (struct map_event){ MAP_EVENT_LOST, clock_ns(CLOCK_MONOTONIC),
						     .lost = lost - changes->lost });
	changes->lost = lost;
}

void map_changes_spill(struct map_changes *changes)
{
	ring_spill(&changes->ring);
}
