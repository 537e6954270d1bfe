/* Finds the language runtime of each traced process, and lets it amend stacks and events. */
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/units.h"
#include "host/proc.h"
#include "record/events.h"
#include "record/sources/runtime_state.h"
#include "record/stack_record.h"

#define FIRST_RETRY_NS (4 * NS_PER_MS)
#define SWEEP_NS (500 * NS_PER_MS)

enum {
	/* A new process has yet to load its runtime. After these, only its records bring a try. */
	EAGER_TRIES = 7,
	MAX_RETRY_SHIFT = 9,
};

static volatile struct runtime_slot *find_slot(struct runtime_source *source, uint64_t key,
					       uint64_t holding)
{
	volatile struct runtime_slot *slots = tracer_control(source->recorder->tracer)->runtimes;

	for (uint32_t probe = 0; probe < RUNTIME_PROBES; probe++)
		if (slots[runtime_slot_index(key, probe)].key == holding)
			return &slots[runtime_slot_index(key, probe)];
	return NULL;
}

/* Tells the BPF side, once the runtime has a layout for it. */
static void publish_layout(struct runtime_source *source, struct tracee *tracee)
{
	struct proc_task task;

	if (tracee->published || tracee->process.layout.kind == RUNTIME_NONE)
		return;
	tracee->published = true;
	if (!proc_read_process(tracee->process.pid, &task) || !task.stack_start)
		return;

	uint64_t key = runtime_key(task.stack_start, task.code_end);
	volatile struct runtime_slot *slot =
		find_slot(source, key, key) ?: find_slot(source, key, 0);

	if (!slot) {
		notes_add(unwinder_notes(source->recorder->unwinder),
			  "pid %d has only native stacks, as too many programs with a runtime are "
			  "traced; narrow the target",
			  tracee->process.pid);
		return;
	}
	slot->layout = tracee->process.layout;
	tracer_control(source->recorder->tracer)->runtime_kinds |= 1U << slot->layout.kind;
	__atomic_store_n(&slot->key, key, __ATOMIC_RELEASE);
	tracee->layout_key = key;
	map_insert(&source->layout_users, key)->value++;
}

static void withdraw_layout(struct runtime_source *source, uint64_t key)
{
	if (!key || --map_insert(&source->layout_users, key)->value)
		return;
	map_remove(&source->layout_users, key);
	if (source->recorder->tracer)
		find_slot(source, key, key)->key = 0;
}

/* The next record of the process has its row written again. */
static void have_described_again(const struct runtime_source *source, const struct tracee *tracee)
{
	for_each_window(window, source->recorder) {
		struct window_process *process =
			map_pointer(&window->processes, tracee->identity.process_key);

		if (process)
			process->described = false;
	}
}

static void take_losses(struct runtime_source *source, struct tracee *tracee)
{
	source->lost.count += tracee->process.lost_samples;
	source->lost.ns += tracee->process.lost_ns;
	tracee->process.lost_samples = tracee->process.lost_ns = 0;
}

static void detach(struct runtime_source *source, struct tracee *tracee)
{
	if (!tracee->runtime)
		return;
	for (size_t i = 0; i < source->sampled.count; i++)
		if (source->sampled.items[i] == tracee)
			source->sampled.items[i] = source->sampled.items[--source->sampled.count];
	if (source->recorder->window)
		tasks_end(source, tracee, true);
	take_losses(source, tracee);
	withdraw_layout(source, tracee->layout_key);
	take_ptr(&tracee->runtime)->detach(tracee->state);
	tracee->process.layout.kind = RUNTIME_NONE;
	tracee->layout_key = 0;
	tracee->published = false;
}

/* Tasks belong to no one thread, so they are sampled only where the whole process is a target. */
static bool wants_tasks(const struct runtime_source *source, const struct tracee *tracee)
{
	const struct recorder_options *options = &source->recorder->options;

	return tracee->runtime->look_at_tasks && tracee->identity.role == ROLE_TARGET &&
	       options->target->mode != TARGET_TIDS && !options->no_waits && !options->no_tasks;
}

/* One that has a layout for the BPF side has its tasks to lose. */
static bool is_settled(const struct tracee *tracee)
{
	return tracee->runtime &&
	       (!tracee->runtime->gives_way || tracee->process.layout.kind != RUNTIME_NONE);
}

/* Attaches a runtime other than the one that the tracee has. Returns it, or NULL. */
static const struct runtime *find_runtime(struct tracee *tracee, void **state)
{
	struct runtime_process *process = &tracee->process;
	struct module module;

	for (size_t at = 0; unwinder_next_module(process->unwinder, process->pid, &at, &module);)
		registry_for_each(runtime, runtimes)
			if (*runtime != tracee->runtime && (*runtime)->attach &&
			    (*state = (*runtime)->attach(process, &module)))
				return *runtime;
	return NULL;
}

static void attach(struct runtime_source *source, struct tracee *tracee)
{
	void *state = NULL;
	const struct runtime *runtime = find_runtime(tracee, &state);
	uint32_t kind = tracee->process.layout.kind;

	if (!runtime)
		return;
	detach(source, tracee);
	tracee->runtime = runtime;
	tracee->state = state;
	tracee->process.layout.kind = kind;
	publish_layout(source, tracee);
	if (wants_tasks(source, tracee))
		vec_push(&source->sampled, tracee);
	have_described_again(source, tracee);
}

/* Follows an exec, and tries again to find a runtime, ever less often. */
static void update(struct runtime_source *source, struct tracee *tracee, uint64_t now_ns)
{
	uint64_t serial = unwinder_program_serial(tracee->process.unwinder, tracee->process.pid);

	if (serial && serial != tracee->serial) {
		if (tracee->runtime)
			have_described_again(source, tracee);
		if (tracee->serial)
			tracee->met_ns = now_ns;
		detach(source, tracee);
		tracee->serial = serial;
		tracee->tries = tracee->retry_ns = 0;
	}
	if (is_settled(tracee) || now_ns < tracee->retry_ns)
		return;
	attach(source, tracee);
	tracee->retry_ns = now_ns + (FIRST_RETRY_NS << MIN(tracee->tries, MAX_RETRY_SHIFT));
	if (++tracee->tries < EAGER_TRIES && !tracee->runtime)
		source->retry_ns = MIN(source->retry_ns, tracee->retry_ns);
}

static struct error *create(struct recorder *recorder, void **state)
{
	struct runtime_source *source = *state = xcalloc(1, sizeof(*source));

	source->recorder = recorder;
	source->retry_ns = UINT64_MAX;
	tasks_reset_budget(source);
	return NULL;
}

static void destroy(void *state)
{
	struct runtime_source *source = state;

	map_for_each(entry, &source->tracees) {
		struct tracee *tracee = entry->pointer;

		if (tracee->runtime)
			tracee->runtime->detach(tracee->state);
		free(tracee);
	}
	map_deinit(&source->tracees);
	map_deinit(&source->layout_users);
	vec_deinit(&source->sampled);
	frame_store_deinit(&source->frames);
	free(source);
}

static const char *meet_process(void *state, const struct identity *thread)
{
	struct runtime_source *source = state;
	struct map_entry *entry = map_insert(&source->tracees, thread->process_key);
	struct tracee *tracee = entry->pointer;

	if (!tracee) {
		tracee = entry->pointer = xcalloc(1, sizeof(*tracee));
		tracee->process = (struct runtime_process){
			.unwinder = source->recorder->unwinder,
			.frames = &source->frames,
			.pid = (pid_t)thread->pid,
			.parent_pid = (pid_t)thread->parent_pid,
			.stack_size = source->recorder->options.stack_size,
		};
	}
	tracee->identity = *thread;
	update(source, tracee, clock_ns(CLOCK_MONOTONIC));
	return tracee->runtime ? tracee->process.name : NULL;
}

static bool is_gone(const struct runtime_source *source, uint64_t process_key)
{
	for_each_window(window, source->recorder)
		if (map_find(&window->processes, process_key))
			return false;
	return true;
}

static void sweep(struct runtime_source *source, uint64_t now_ns)
{
	_cleanup_vec_ VEC(uint64_t) gone = {};

	source->swept_ns = now_ns;
	source->retry_ns = UINT64_MAX;
	map_for_each(entry, &source->tracees) {
		struct tracee *tracee = entry->pointer;

		if (is_gone(source, entry->key)) {
			vec_push(&gone, entry->key);
			detach(source, tracee);
			free(tracee);
			continue;
		}
		if (tracee->runtime || tracee->tries < EAGER_TRIES)
			update(source, tracee, now_ns);
		if (!tracee->runtime && tracee->tries < EAGER_TRIES)
			source->retry_ns = MIN(source->retry_ns, tracee->retry_ns);
	}
	vec_for_each(key, &gone)
		map_remove(&source->tracees, *key);
}

/* The ended window needed its frames until it was finished, which no call tells us. */
static void drop_stale_frames(struct runtime_source *source)
{
	if (source->frames_stale)
		frame_store_deinit(&source->frames);
	source->frames_stale = false;
}

static void poll_runtimes(void *state)
{
	struct runtime_source *source = state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	drop_stale_frames(source);
	if (now_ns >= source->retry_ns || now_ns - source->swept_ns >= SWEEP_NS)
		sweep(source, now_ns);
	/* Backwards, as one that has run another program leaves the list. */
	for (size_t i = source->sampled.count; i--;)
		update(source, source->sampled.items[i], now_ns);
	tasks_poll(source);
	vec_for_each(tracee, &source->sampled)
		publish_layout(source, *tracee);
}

static uint64_t due_ns(void *state)
{
	const struct runtime_source *source = state;
	/* On a host that starts processes all day, waking for each try is the largest cost. */
	uint64_t retry_ns = source->recorder->options.continuous ? UINT64_MAX : source->retry_ns;

	return MIN(retry_ns, source->sampled.count ? source->budget.due_ns : UINT64_MAX);
}

/* Without a hook in the scheduler, a wait's event is made before its user side is known. */
static void complete_held_events(const struct runtime_source *source, uint64_t thread_key)
{
	for_each_window(window, source->recorder) {
		struct window_thread *thread = map_pointer(&window->threads, thread_key);

		if (thread && thread->held.awaits == RECORD_USER_STACK)
			vec_for_each(event, &thread->held.events)
				event->task = source->facts.task;
	}
}

/* A child may be gone before we look into it. The BPF side knew it by its parent's layout. */
static struct tracee *find_parent(const struct runtime_source *source, const struct identity *child)
{
	map_for_each(entry, &source->tracees) {
		struct tracee *tracee = entry->pointer;

		if (tracee->identity.pid == child->parent_pid && tracee->runtime)
			return tracee;
	}
	return NULL;
}

static void take_runtime_record(void *state, const struct record_header *header)
{
	struct runtime_source *source = state;
	const struct identity *thread = &header->thread;

	/* It comes before the record that would make a window meet a new process. */
	if (!map_find(&source->tracees, thread->process_key))
		meet_process(source, thread);

	struct tracee *tracee = map_pointer(&source->tracees, thread->process_key);

	if (!tracee->runtime)
		tracee = find_parent(source, thread);
	if (tracee && tracee->runtime->take_record)
		tracee->runtime->take_record(tracee->state, header + 1,
					     header->size - sizeof(*header));
}

static void amend_stack(void *state, const struct observation *seen, struct unwound *stack)
{
	struct runtime_source *source = state;
	const struct stack_record *record = seen->record;
	struct tracee *tracee = map_pointer(&source->tracees, record->header.thread.process_key);

	drop_stale_frames(source);
	if (tracee)
		update(source, tracee, record->header.time_ns);
	if (tracee && !tracee->runtime && record->runtime)
		tracee = find_parent(source, &record->header.thread);
	if (!tracee || !tracee->runtime || !tracee->runtime->amend_stack)
		return;

	struct runtime_sample sample = { .record = record,
					 .asleep = seen->stack != record_user_stack(record) };

	if (record->runtime == tracee->runtime->kind) {
		sample.context = record_runtime_context(record);
		sample.more_stack = seen->stack + padded(seen->stack_size);
	}
	for (size_t i = 0; i < record->span_count && i < MAX_SPANS; i++)
		sample.weight_ns += record->spans[i].weight_ns;
	source->facts = (struct runtime_facts){};
	source->facts_thread = record->header.thread.key;
	source->facts_ns = record->header.time_ns;
	tracee->runtime->amend_stack(tracee->state, &sample, stack, &source->facts);
	if (record->header.type == RECORD_USER_STACK || sample.asleep)
		complete_held_events(source, record->header.thread.key);
}

static uint32_t find_thread(const struct window *window, const struct identity *sibling,
			    uint32_t inner_tid)
{
	map_for_each(entry, &window->threads) {
		const struct window_thread *thread = entry->pointer;

		if (thread->identity.inner_tid == inner_tid &&
		    thread->identity.process_key == sibling->process_key)
			return thread->id;
	}
	return 0;
}

static void amend_event(void *state, struct window *window, const struct observation *seen,
			struct capture_event *event)
{
	static const uint8_t arguments[] = ARCH_SYSCALL_ARG_REGS;
	const struct runtime_source *source = state;
	const struct runtime_facts *facts = &source->facts;
	const struct stack_record *record = seen->record;
	const struct identity *thread = &record->header.thread;

	if (source->facts_thread != thread->key || source->facts_ns != record->header.time_ns)
		return;
	event->task = facts->task;

	bool on_lock = record_syscall(record) == SYS_futex &&
		       record->regs[arguments[0]] - facts->lock_address < facts->lock_size;
	bool names_lock = on_lock || facts->lock_awaited;

	if (event->state != STATE_BLOCKED)
		return;
	if (names_lock || (facts->lock_holder && !facts->lock_name))
		event->holder = facts->lock_holder && facts->lock_holder != thread->inner_tid
					? find_thread(window, thread, facts->lock_holder)
					: 0;
	if (!names_lock)
		return;

	const struct window_process *process = map_pointer(&window->processes, thread->process_key);

	source->recorder->pace.runtime_lock_ns += event->weight_ns;
	event->resource = capture_intern(window->writer, TABLE_RESOURCES,
					 &(struct capture_resource){ .type = RESOURCE_FUTEX,
								     .flags = RESOURCE_NAMED,
								     .address = facts->lock_address,
								     .process = process->id,
								     .name = facts->lock_name });
}

static void add_source_lines(const struct runtime_source *source, struct window *window)
{
	vec_for_each(used, &window->frames) {
		struct source_line line;

		if (frame_store_line(&source->frames, used->frame, &line))
			capture_add(window->writer, TABLE_LINES,
				    &(struct capture_line){ used->id, line.line, line.function,
							    line.file });
	}
}

static void end_window(void *state, struct window *window)
{
	struct runtime_source *source = state;

	map_for_each(entry, &source->tracees) {
		struct tracee *tracee = entry->pointer;
		const struct window_thread *first = map_pointer(&window->threads, entry->key);

		tasks_end(source, tracee, !first || first->period.end_ns < window->end_ns);
		take_losses(source, tracee);
	}
	window_add_loss(window, window->end_ns, source->lost,
			"a runtime's task or frame changed, or made no sense, as it was read",
			"a few such losses are normal");
	source->lost = (struct amount){};
	if (!source->recorder->options.no_source_lines)
		add_source_lines(source, window);
	source->frames_stale = true;
	tasks_reset_budget(source);
}

static const struct record_source runtimes_source = {
	.create = create,
	.destroy = destroy,
	.poll = poll_runtimes,
	.due_ns = due_ns,
	.meet_process = meet_process,
	.take_runtime_record = take_runtime_record,
	.amend_stack = amend_stack,
	.amend_event = amend_event,
	.end_window = end_window,
};
REGISTER(record_sources, runtimes_source);
