#include "bcc/collector.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "base/units.h"

struct error *collector_prepare(struct collector *collector, const struct target *target)
{
	collector->target = target;
	TRY(loader_prepare());
	return kernel_types_init(&collector->types);
}

struct bpf_map *collector_map(const struct collector *collector, const char *name)
{
	return collector->skeleton ? bpf_object__find_map_by_name(*collector->skeleton->obj, name)
				   : NULL;
}

void collector_leave_unused(struct collector *collector, const char *map_name)
{
	struct bpf_map *map = collector_map(collector, map_name);

	bpf_map__set_max_entries(map,
				 bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF ? getpagesize() : 1);
}

static struct error *run_iterator(const struct bpf_program *program)
{
	_cleanup_(links_deinit) struct links links = {};
	char nothing;

	TRY(links_add(&links, program, bpf_program__attach_iter(program, NULL)));

	_cleanup_close_ int fd = bpf_iter_create(bpf_link__fd(links.all.items[0]));

	if (fd < 0)
		return loader_error(errno, "list the tasks");
	/* The kernel gives EAGAIN after each million tasks that wrote nothing. */
	while (read(fd, &nothing, 1) != 0)
		if (errno != EAGAIN && errno != EINTR)
			return loader_error(errno, "list the tasks");
	return NULL;
}

static bool runs_as(const struct bpf_program *program, enum bpf_attach_type type)
{
	if (!bpf_program__autoload(program))
		return false;
	if (bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT)
		return type == BPF_TRACE_RAW_TP;
	return bpf_program__expected_attach_type(program) == type;
}

struct error *collector_start(struct collector *collector)
{
	struct bpf_program *program;

	TRY(kernel_types_subset(&collector->types, *collector->skeleton->obj));

	int code = bpf_object__load_skeleton(collector->skeleton);

	kernel_types_deinit(&collector->types);
	if (code)
		return loader_error(code, "load the BPF programs");
	TRY(target_fill_maps(collector->target, *collector->skeleton->obj));
	bpf_object__for_each_program(program, *collector->skeleton->obj)
		if (runs_as(program, BPF_TRACE_RAW_TP))
			TRY(links_add(&collector->links, program, bpf_program__attach(program)));
	/* Last, so that a task born meanwhile is seen by one or the other. */
	bpf_object__for_each_program(program, *collector->skeleton->obj)
		if (runs_as(program, BPF_TRACE_ITER))
			TRY(run_iterator(program));
	return NULL;
}

struct error *collector_sample(struct collector *collector, const struct bpf_program *program,
			       unsigned int hz)
{
	const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_CPU_CLOCK,
					       .sample_period = NS_PER_S / hz };

	return links_add_perf_event(&collector->links, program, &clock);
}

/* The kernel does not run a program on a CPU where it is running already. */
static uint64_t count_skipped_runs(const struct collector *collector)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, *collector->skeleton->obj) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}

void collector_take_losses(struct collector *collector, uint64_t losses[TOOL_LOSS_COUNT])
{
	if (!collector->skeleton)
		return;
	collector->control->losses[TOOL_LOSS_SKIPPED] = count_skipped_runs(collector);
	for (int cause = 0; cause < TOOL_LOSS_COUNT; cause++) {
		uint64_t total =
			__atomic_load_n(&collector->control->losses[cause], __ATOMIC_RELAXED);

		losses[cause] += total - collector->losses_taken[cause];
		collector->losses_taken[cause] = total;
	}
}

void collector_deinit(struct collector *collector)
{
	links_deinit(&collector->links);
	if (collector->skeleton)
		bpf_object__destroy_skeleton(collector->skeleton);
	free(collector->bpf);
	kernel_types_deinit(&collector->types);
	*collector = (struct collector){};
}

/* Returns the generation that ended, once no program is still adding to it. */
static uint32_t end_generation(struct collector *collector)
{
	uint32_t ended = __atomic_fetch_xor(&collector->control->generation, 1, __ATOMIC_SEQ_CST);

	/* This waits for an RCU grace period, but is refused where CPUs run without a tick. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		usleep(10 * 1000);
	return ended;
}

static struct error *take_dense(const struct bpf_map *map, uint32_t generation, struct tallies *out)
{
	size_t size = bpf_map__value_size(map), words = size / sizeof(uint64_t);
	size_t cpus = libbpf_num_possible_cpus();
	_cleanup_free_ uint64_t *values = xcalloc(cpus, size);

	for (uint32_t index = generation; index < bpf_map__max_entries(map); index += 2) {
		uint64_t *sums = NULL;

		if (bpf_map_lookup_elem(bpf_map__fd(map), &index, values))
			return error_from_errno("cannot read the kernel's counts");
		for (size_t i = 0; i < cpus * words; i++) {
			if (!values[i])
				continue;
			sums = sums ?: arena_alloc(&out->arena, size);
			sums[i % words] += values[i];
			values[i] = 0;
		}
		if (!sums)
			continue;
		vec_push(&out->all, { .key.id = index / 2, .counters = sums });
		if (bpf_map_update_elem(bpf_map__fd(map), &index, values, BPF_ANY))
			return error_from_errno("cannot reset the kernel's counts");
	}
	return NULL;
}

static struct error *take_keyed(const struct bpf_map *map, uint32_t generation, struct tallies *out)
{
	size_t size = bpf_map__value_size(map), first = out->all.count;
	int fd = bpf_map__fd(map);
	struct tally_key key;

	/* Deleting the key in hand would start the walk again, so the keys are listed first. */
	for (void *before = NULL; !bpf_map_get_next_key(fd, before, &key); before = &key)
		if (key.generation == generation)
			vec_push(&out->all, { .key = key });
	for (size_t i = first; i < out->all.count; i++) {
		struct tally_sum *tally = &out->all.items[i];
		char *value = arena_alloc(&out->arena, size);

		if (bpf_map_lookup_and_delete_elem(fd, &tally->key, value))
			return error_from_errno("cannot take the kernel's counts");
		tally->counters = value;
		memcpy(&tally->label, value + size - sizeof(tally->label), sizeof(tally->label));
		tally->label.comm[COMM_SIZE - 1] = tally->label.name[TALLY_NAME_SIZE - 1] = '\0';
	}
	return NULL;
}

DEFINE_ORDER(compare_ids, struct tally_sum, key.id)

struct error *collector_take_tallies(struct collector *collector, struct tallies *out)
{
	const struct bpf_map *dense = collector_map(collector, "dense_tallies");

	if (!dense)
		return NULL;

	uint32_t generation = end_generation(collector);

	TRY(take_dense(dense, generation, out));
	TRY(take_keyed(collector_map(collector, "keyed_tallies"), generation, out));
	vec_sort(&out->all, compare_ids);
	return NULL;
}

void tallies_deinit(struct tallies *tallies)
{
	vec_deinit(&tallies->all);
	arena_deinit(&tallies->arena);
}
