#include "trace/tracer.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/units.h"
#include "bpf/recorder/recorder.skel.h"
#include "host/host.h"
#include "trace/loader.h"
#include "trace/program_batch.h"
#include "trace/ring_layout.h"
#include "trace/wait_calls.h"

enum {
	MIN_LEDGER_RING_SIZE = 2 * MIB,
	SNAPSHOT_CHUNK_SIZE = 16 * KIB,
	PAGE_SLACK = 4 * KIB
};

struct tracer {
	struct recorder_bpf *bpf;
	struct links links;
	struct program_batch batch;
	struct ring stacks[MAX_STACK_RINGS], ledgers;
	struct ring_layout layout;
	size_t backlogs_size; /* of the stacks alone, so that they leave the ledgers room */
	/* These three only while loading. */
	struct tracer_options options;
	struct target_filter filter;
	struct kernel_types types;
	enum resume_hook resume_hook;
	int epoll_fd, threads_fd, globals_fd;
};

const char *resume_hook_name(enum resume_hook hook)
{
	static const char *const names[RESUME_HOOK_COUNT] = { "sched_exit", "kprobe", "sys_exit" };

	return names[hook];
}

static struct bpf_map *stack_ring(const struct tracer *tracer, uint32_t index)
{
	char name[BPF_OBJ_NAME_LEN];

	snprintf(name, sizeof(name), "stack_ring_%u", index);
	return index ? bpf_object__find_map_by_name(tracer->bpf->obj, name)
		     : tracer->bpf->maps.stack_ring;
}

static void configure(const struct tracer *tracer, const struct tracer_options *options)
{
	struct recorder_bpf *bpf = tracer->bpf;
	enum resume_hook hook = options->no_waits ? RESUME_HOOK_COUNT : tracer->resume_hook;
	enum target_mode mode = options->target->mode;
	struct recorder_settings *settings = &bpf->rodata->settings;

	*settings = (struct recorder_settings){
		.threshold_ns = options->threshold_ns,
		.cpu_period_ns = options->cpu_period_ns,
		.stack_size = options->stack_size,
		.ring_count = tracer->layout.ring_count,
		.cpus_per_ring = tracer->layout.cpus_per_ring,
		.ring_size = tracer->layout.ring_size,
		.ledger_ring_size = MAX(options->ring_size / 8, MIN_LEDGER_RING_SIZE),

		.max_rate = options->max_rate,
		.no_waits = options->no_waits,
		.no_wakers = options->no_wakers,
		/* Iterators that may sleep came with this helper. */
		.can_read_tasks = kernel_has_helper(&tracer->types, "copy_from_user_task"),
		.can_find_percpu = kernel_has_helper(&tracer->types, "map_lookup_percpu_elem"),
	};
	for (int number = 0; number < MAX_SYSCALLS; number++)
		settings->descriptor_places[number] = wait_call(number)->descriptor;

	for (uint32_t i = 0; i < MAX_STACK_RINGS; i++) {
		bpf_map__set_max_entries(stack_ring(tracer, i), settings->ring_size);
		bpf_map__set_autocreate(stack_ring(tracer, i), i < settings->ring_count);
	}
	bpf_map__set_max_entries(bpf->maps.ledger_ring, settings->ledger_ring_size);
	bpf_map__set_max_entries(bpf->maps.scratch, tracer->layout.scratch_slots);
	bpf_map__set_value_size(bpf->maps.scratch, sizeof(struct stack_record) + RECORD_EXTRA_SIZE +
							   options->stack_size + PAGE_SLACK);
	if (settings->can_read_tasks) {
		bpf_program__set_flags(bpf->progs.take_snapshot, BPF_F_SLEEPABLE);
		bpf_program__set_flags(bpf->progs.take_open_waits, BPF_F_SLEEPABLE);
	}
	bpf_program__set_autoload(bpf->progs.on_switch, hook != RESUME_SYS_EXIT);
	bpf_program__set_autoload(bpf->progs.on_switch_for_sys_exit, hook == RESUME_SYS_EXIT);
	bpf_program__set_autoload(bpf->progs.on_exec,
				  mode == TARGET_COMMAND || mode == TARGET_COMM);
	bpf_program__set_autoload(bpf->progs.on_sched_exit, hook == RESUME_SCHED_EXIT);
	bpf_program__set_autoload(bpf->progs.on_finish_switch, hook == RESUME_KPROBE);
	bpf_program__set_autoload(bpf->progs.on_sys_exit, hook == RESUME_SYS_EXIT);
	bpf_program__set_autoload(bpf->progs.on_cpu_sample, options->cpu_period_ns);
	bpf_program__set_autoload(bpf->progs.on_major_fault,
				  kernel_has_helper(&tracer->types, "find_vma") &&
					  !host_perf_refusal());
	bpf_program__set_autoload(bpf->progs.on_posix_lock,
				  kernel_has_tracepoint(&tracer->types, "posix_lock_inode"));
	bpf_program__set_autoload(bpf->progs.on_cgroup_attach, mode == TARGET_CGROUP);
}

static struct error *attach_kprobe(struct tracer *tracer)
{
	/* The compiler renames the function when it changes its parameters. */
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch",
					     "finish_task_switch.isra.1" };
	const struct bpf_program *program = tracer->bpf->progs.on_finish_switch;
	struct bpf_link *link = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !link; i++)
		link = bpf_program__attach_kprobe(program, false, names[i]);
	return links_add(&tracer->links, program, link);
}

static struct error *attach(struct tracer *tracer, const struct tracer_options *options)
{
	const struct perf_event_attr cpu_clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = options->cpu_period_ns,
		.exclude_idle = 1,
	};
	const struct perf_event_attr major_faults = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR,
	};
	const __typeof__(tracer->bpf->progs) *programs = &tracer->bpf->progs;
	/* Those that take on threads come last, so that a thread's every transition is seen. */
	const struct bpf_program *tracepoints[] = {
		programs->on_posix_lock, programs->on_sched_exit,          programs->on_sys_exit,
		programs->on_migrate,    programs->on_first_wakeup,        programs->on_waking,
		programs->on_switch,     programs->on_switch_for_sys_exit, programs->on_fork,
		programs->on_exec,       programs->on_cgroup_attach,
	};

	if (bpf_program__autoload(programs->on_finish_switch))
		TRY(attach_kprobe(tracer));
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		if (bpf_program__autoload(tracepoints[i]))
			TRY(links_add(&tracer->links, tracepoints[i],
				      bpf_program__attach_trace(tracepoints[i])));
	if (bpf_program__autoload(programs->on_cpu_sample))
		TRY(links_add_perf_event(&tracer->links, programs->on_cpu_sample, &cpu_clock));
	if (bpf_program__autoload(programs->on_major_fault))
		TRY(links_add_perf_event(&tracer->links, programs->on_major_fault, &major_faults));
	return NULL;
}

static void unload(struct tracer *tracer)
{
	program_batch_deinit(&tracer->batch);
	links_deinit(&tracer->links);
	recorder_bpf__destroy(take_ptr(&tracer->bpf));
}

static struct error *open_programs(struct tracer *tracer)
{
	if (!tracer->bpf)
		tracer->bpf = recorder_bpf__open_opts(&tracer->types.open_options);
	return tracer->bpf ? NULL : loader_error(errno, "open the BPF programs");
}

/* The kernel wants the types of a task storage, but no more of the value's than its size. */
static int create_like(const struct bpf_map *map, const char *name, bool typed)
{
	_cleanup_(btf__freep) struct btf *btf = btf__new_empty();
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map));

	if (!btf)
		return -1;
	if (typed) {
		options.btf_key_type_id = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
		options.btf_value_type_id = btf__add_struct(btf, name, bpf_map__value_size(map));
		if (btf__load_into_kernel(btf))
			return -1;
		options.btf_fd = btf__fd(btf);
	}
	return bpf_map_create(bpf_map__type(map), name, bpf_map__key_size(map),
			      bpf_map__value_size(map), bpf_map__max_entries(map), &options);
}

static struct error *start_with_hook(struct tracer *tracer)
{
	if (tracer->resume_hook == RESUME_SCHED_EXIT &&
	    !kernel_has_tracepoint(&tracer->types, "sched_exit_tp"))
		return error_hint(error_new("this kernel has no sched_exit_tp tracepoint"),
				  "leave out --resume-hook");
	if (tracer->resume_hook == RESUME_KPROBE && !host_has_kprobes())
		return error_hint(error_new("this kernel has no kprobes"),
				  "leave out --resume-hook");
	TRY(open_programs(tracer));
	if (bpf_map__reuse_fd(tracer->bpf->maps.traced_threads, tracer->threads_fd) ||
	    bpf_map__reuse_fd(tracer->bpf->maps.bss, tracer->globals_fd))
		return loader_error(errno, "share the recorder's maps");
	tracer->bpf->rodata->target_filter = tracer->filter;
	configure(tracer, &tracer->options);
	return program_batch_start(&tracer->batch, &tracer->types, tracer->bpf->skeleton,
				   "load BPF programs");
}

/* With the first hook from `hook` on that gets so far. If none is left, `error` is the reason. */
static struct error *start_from_hook(struct tracer *tracer, enum resume_hook hook,
				     struct error *error)
{
	const char *wanted = tracer->options.resume_hook;

	for (; hook < RESUME_HOOK_COUNT; hook++) {
		if (wanted && strcmp(wanted, resume_hook_name(hook)) != 0)
			continue;
		error_destroy(error);
		tracer->resume_hook = hook;
		error = start_with_hook(tracer);
		if (!error)
			return NULL;
		unload(tracer);
	}
	return error ?: error_usage("unknown resume hook '%s'", wanted);
}

static struct error *finish_with_hook(struct tracer *tracer)
{
	TRY(program_batch_finish(&tracer->batch));
	tracer->bpf->bss->control.cut_ns = tracer->bpf->bss->control.stop_ns = UINT64_MAX;
	tracer->bpf->bss->control.raise_at_fill = tracer->layout.ring_size / 2;
	TRY(target_fill_maps(tracer->options.target, tracer->bpf->obj));
	return attach(tracer, &tracer->options);
}

static struct error *open_ring(struct tracer *tracer, struct ring *ring, const struct bpf_map *map)
{
	/* Edge-triggered: a ring polls readable whenever it holds anything, wake-up or not. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, bpf_map__fd(map), &event))
		return loader_error(errno, "watch a BPF ring buffer");
	/* Every large record is built in a scratch slot. */
	return ring_init(ring, map, bpf_map__value_size(tracer->bpf->maps.scratch));
}

struct error *tracer_create(const struct tracer_options *options, struct tracer **out)
{
	_cleanup_(tracer_destroyp) struct tracer *tracer = xcalloc(1, sizeof(*tracer));

	tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	tracer->threads_fd = tracer->globals_fd = -1;
	tracer->options = *options;
	tracer->batch.loads_all = options->loads_all;
	tracer->layout = ring_layout_for(options->ring_size, options->stack_size,
					 host_present_cpu_limit(), host_cpu_limit());
	program_batch_register();
	TRY(kernel_types_init(&tracer->types));
	TRY(open_programs(tracer));
	tracer->threads_fd = create_like(tracer->bpf->maps.traced_threads, "traced_threads", true);
	if (tracer->threads_fd >= 0)
		tracer->globals_fd = create_like(tracer->bpf->maps.bss, "recorder.bss", false);
	if (tracer->globals_fd < 0)
		return loader_error(errno, "load BPF programs");
	TRY(target_make_filter(options->target, &tracer->filter));
	TRY(start_from_hook(tracer, 0, NULL));
	*out = take_ptr(&tracer);
	return NULL;
}

struct error *tracer_attach(struct tracer *tracer)
{
	for (struct error *error; (error = finish_with_hook(tracer));) {
		unload(tracer);
		TRY(start_from_hook(tracer, tracer->resume_hook + 1, error));
	}
	kernel_types_deinit(&tracer->types);
	for (uint32_t i = 0; i < tracer->layout.ring_count; i++) {
		tracer->stacks[i].backlogs_size = &tracer->backlogs_size;
		TRY(open_ring(tracer, &tracer->stacks[i], stack_ring(tracer, i)));
	}
	return open_ring(tracer, &tracer->ledgers, tracer->bpf->maps.ledger_ring);
}

void tracer_destroy(struct tracer *tracer)
{
	for (uint32_t i = 0; i < tracer->layout.ring_count; i++)
		ring_deinit(&tracer->stacks[i]);
	ring_deinit(&tracer->ledgers);
	unload(tracer);
	kernel_types_deinit(&tracer->types);
	closep(&tracer->epoll_fd);
	closep(&tracer->threads_fd);
	closep(&tracer->globals_fd);
	free(tracer);
}

const char *tracer_resume_hook(const struct tracer *tracer)
{
	return resume_hook_name(tracer->resume_hook);
}

volatile struct recorder_control *tracer_control(struct tracer *tracer)
{
	return &tracer->bpf->bss->control;
}

const volatile struct loss_counter *tracer_losses(const struct tracer *tracer)
{
	return tracer->bpf->bss->losses;
}

struct kernel_types *tracer_kernel_types(struct tracer *tracer)
{
	return &tracer->types;
}

int tracer_threads_map_fd(const struct tracer *tracer)
{
	return tracer->threads_fd;
}

int tracer_globals_map_fd(const struct tracer *tracer, uint32_t *control_offset)
{
	*control_offset = offsetof(struct recorder_bpf__bss, control);
	return tracer->globals_fd;
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->epoll_fd;
}

void tracer_read_stacks(struct tracer *tracer, record_handler *handler, void *context)
{
	rings_read_merged(tracer->stacks, tracer->layout.ring_count, handler, context);
	tracer_control(tracer)->raise_at_fill = tracer->layout.ring_size / 2;
}

void tracer_spill(struct tracer *tracer)
{
	for (uint32_t i = 0; i < tracer->layout.ring_count; i++)
		ring_spill(&tracer->stacks[i]);
	ring_spill(&tracer->ledgers);
}

void tracer_read_ledgers(struct tracer *tracer, record_handler *handler, void *context)
{
	struct epoll_event wakeups[MAX_STACK_RINGS + 1];

	epoll_wait(tracer->epoll_fd, wakeups, ARRAY_SIZE(wakeups), 0);
	ring_read(&tracer->ledgers, handler, context);
}

struct error *tracer_snapshot(struct tracer *tracer, enum snapshot snapshot,
			      record_handler *handler, void *context)
{
	const struct bpf_program *program = snapshot == SNAPSHOT_WAITS
						    ? tracer->bpf->progs.take_open_waits
						    : tracer->bpf->progs.take_snapshot;
	_cleanup_close_ int fd = -1;

	TRY(program_batch_iterate(&tracer->batch, program, &fd));

	_cleanup_free_ char *buffer = xmalloc(SNAPSHOT_CHUNK_SIZE);
	size_t held = 0;

	tracer_control(tracer)->snapshot = snapshot;
	for (ssize_t got; (got = read(fd, buffer + held, SNAPSHOT_CHUNK_SIZE - held));) {
		size_t offset = 0;

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		if (got < 0)
			return loader_error(errno, "read the task iterator");
		for (held += got; held - offset >= sizeof(struct record_header);) {
			const struct record_header *record = (const void *)(buffer + offset);

			if (record->size > held - offset)
				break;
			handler(context, record);
			offset += record->size;
		}
		held -= offset;
		memmove(buffer, buffer + offset, held);
	}
	return NULL;
}

bool tracer_set_shifts(struct tracer *tracer, uint64_t key, struct share_shifts shifts)
{
	int fd = bpf_map__fd(tracer->bpf->maps.raised_shares);

	if (shifts.waits || shifts.samples)
		return !bpf_map_update_elem(fd, &key, &shifts, BPF_ANY);
	bpf_map_delete_elem(fd, &key);
	return true;
}

struct error *tracer_renew_containers(struct tracer *tracer, const struct target *target)
{
	return target_fill_maps(target, tracer->bpf->obj);
}

bool tracer_follow(struct tracer *tracer, uint64_t key)
{
	const uint8_t wanted = 1;

	return !bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.followed_keys), &key, &wanted,
				    BPF_ANY);
}

void tracer_unfollow(struct tracer *tracer, uint64_t key)
{
	bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.followed_keys), &key);
}
