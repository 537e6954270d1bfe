/*
 * Samples the goroutines that are on no thread, by reading runtime.allgs while the program runs. A
 * wait counts from halfway before the first look that saw it to halfway after the last.
 */
#include <sys/param.h>
#include <sys/uio.h>

#include "base/units.h"
#include "runtime/go/process.h"

enum {
	BATCH = 128,
	MAX_GAP_BYTES = 1024, /* neighbours this close are cheaper to read as one */
	MAX_GOROUTINES = 1 << 20,
	MAX_NEW_SLOTS = 1 << 14,
	MAX_TRIES = 4,
};

/* What tells one wait from the next. */
struct mark {
	uint64_t id, pc;
	uint32_t depth; /* of the stack pointer, as the collector may move the stack */
	uint16_t status;
	uint8_t reason, switches;
};

struct goroutine {
	struct mark mark;
	uint64_t address, sp, link;
	bool sound;
};

struct goroutine_slot {
	uint64_t g;
	uint64_t seen_ns;  /* of the last look, or 0 */
	uint64_t since_ns; /* the wait is reckoned from then; 0 if there is none */
	uint64_t first_seen_ns;
	struct mark mark;
	struct task_place_ids place;
	bool clipped;
};

static bool is_parked(uint16_t status)
{
	return status == STATUS_WAITING || status == STATUS_LEAKED;
}

static bool is_off_thread(uint16_t status)
{
	return is_parked(status) || status == STATUS_RUNNABLE || status == STATUS_PREEMPTED;
}

static bool is_same_wait(const struct mark *a, const struct mark *b)
{
	return a->id == b->id && a->pc == b->pc && a->depth == b->depth && a->status == b->status &&
	       a->reason == b->reason && a->switches == b->switches;
}

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes + offset, size);
	return value;
}

static struct goroutine parse(const struct go_layout *layout, uint64_t g, const uint8_t *bytes)
{
	const struct go_thread_layout *offsets = &layout->thread;
	uint64_t status = field(bytes, layout->g_status, 4) & ~(uint64_t)STATUS_SCANNED;
	uint64_t high = field(bytes, offsets->g_stack_high, 8);
	uint64_t sp = field(bytes, offsets->g_saved_sp, 8);
	struct goroutine goroutine = {
		.mark = { .id = field(bytes, offsets->g_id, 8),
			  .pc = field(bytes, offsets->g_saved_pc, 8),
			  .depth = high - sp,
			  .status = status,
			  .reason = is_parked(status) ? bytes[layout->g_reason] : 0,
			  .switches = bytes[layout->g_switches] },
		.address = g,
		.sp = sp,
		.link = field(bytes, offsets->g_saved_link, 8),
	};

	goroutine.sound = status < STATUS_LIMIT &&
			  (!is_off_thread(status) ||
			   (field(bytes, layout->g_self, 8) == g && sp < high &&
			    sp >= field(bytes, offsets->g_stack_low, 8) && high - sp < INT32_MAX &&
			    goroutine.mark.reason < GO_REASON_COUNT));
	return goroutine;
}

static struct iovec remote(uint64_t address, size_t size)
{
	return (struct iovec){ (void *)address, size }; // NOLINT(performance-no-int-to-ptr)
}

static void end_wait(const struct task_sink *sink, struct goroutine_slot *slot, uint64_t end_ns,
		     bool clipped)
{
	const struct task_wait wait = {
		.task = slot->mark.id,
		.place = slot->place,
		.first_seen_ns = slot->first_seen_ns,
		.last_seen_ns = clipped ? end_ns : slot->seen_ns,
		.runnable = !is_parked(slot->mark.status),
		.clipped_start = slot->clipped,
		.clipped_end = clipped,
	};

	if (slot->since_ns)
		task_wait_end(sink, wait, slot->since_ns, end_ns);
	slot->since_ns = 0;
}

static struct go_context context_of(const struct go_process *go, const struct goroutine *goroutine)
{
	return (struct go_context){ .pc = goroutine->mark.pc,
				    .sp = goroutine->sp,
				    .link = goroutine->link,
				    .stack_size =
					    MIN(goroutine->mark.depth, go->process->stack_size) };
}

/*
 * Copies the stack, and reads the goroutine again to see that it stayed where it was. If it has
 * moved on, its new state is the sample: dropping it would favour long waits over short ones.
 */
static bool copy_stack(struct go_process *go, uint64_t g, struct goroutine *goroutine)
{
	for (int try = 0; try < MAX_TRIES; try++) {
		uint8_t bytes[GO_MAX_G_BYTES];
		size_t size = goroutine->sound && is_off_thread(goroutine->mark.status)
				      ? context_of(go, goroutine).stack_size
				      : 0;
		const struct iovec here[] = { { go->stack, size }, { bytes, go->layout.g_bytes } };
		const struct iovec there[] = { remote(goroutine->sp, size),
					       remote(g, go->layout.g_bytes) };
		struct goroutine before = *goroutine;

		if (process_vm_readv(go->process->pid, here, 2, there, 2, 0) !=
		    (ssize_t)(size + go->layout.g_bytes))
			return false;
		*goroutine = parse(&go->layout, g, bytes);
		if (goroutine->sound && (!is_off_thread(goroutine->mark.status) ||
					 (size && before.sp == goroutine->sp &&
					  is_same_wait(&before.mark, &goroutine->mark))))
			return true;
	}
	return false;
}

static bool find_place(struct go_process *go, const struct task_sink *sink,
		       const struct goroutine *goroutine, uint64_t now_ns,
		       struct task_place_ids *out)
{
	struct go_context context = context_of(go, goroutine);
	struct endpoint ends[2];
	struct unwound stack;
	struct task_place place = { .stack = &stack, .reason = "runnable" };

	go_unwind_stopped(go, &context, go->stack, now_ns, &stack);
	if (stack.end == STACK_NO_RULE)
		return false;
	go_read_callers_in_c(go, go_parked_callback_sp(go, goroutine->address, &stack), now_ns,
			     &stack);
	go_expand_inlined(go, &stack);
	if (is_parked(goroutine->mark.status)) {
		place.reason = go->layout.reasons[goroutine->mark.reason];
		go_find_awaited(go, goroutine->address, &context, now_ns, ends, &place);
	}
	*out = sink->number(sink, &place);
	return true;
}

static void look_at(struct go_process *go, const struct task_sink *sink,
		    struct goroutine_slot *slot, struct goroutine goroutine, uint64_t now_ns)
{
	uint16_t status = goroutine.mark.status;
	bool first = !slot->seen_ns;
	uint64_t halfway_ns = first ? sink->start_ns : slot->seen_ns + (now_ns - slot->seen_ns) / 2;
	bool alive = !goroutine.sound || is_off_thread(status) || status == STATUS_RUNNING ||
		     status == STATUS_SYSCALL;

	go->goroutines.alive += alive;
	if (slot->since_ns && is_same_wait(&slot->mark, &goroutine.mark)) {
		slot->seen_ns = now_ns;
		return;
	}
	end_wait(sink, slot, halfway_ns, false);
	slot->seen_ns = now_ns;
	if (!alive)
		return;

	bool read = copy_stack(go, slot->g, &goroutine);

	if (read && !is_off_thread(goroutine.mark.status))
		return;
	if (!read || !find_place(go, sink, &goroutine, now_ns, &slot->place)) {
		go->process->lost_samples++;
		go->process->lost_ns += (now_ns - halfway_ns) * (first ? 1 : 2);
		return;
	}
	slot->mark = goroutine.mark;
	slot->since_ns = halfway_ns;
	slot->first_seen_ns = first ? halfway_ns : now_ns;
	slot->clipped = first;
}

/* Returns how many it got through: none only if the process is gone. */
static size_t look_at_batch(struct go_process *go, const struct task_sink *sink,
			    struct goroutine_slot *slots, size_t count)
{
	uint8_t bytes[BATCH * MAX_GAP_BYTES];
	struct iovec runs[BATCH] = {};
	size_t offsets[BATCH], run_count = 0, size = go->layout.g_bytes, total = 0, done = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t gap = i ? slots[i].g - slots[i - 1].g : UINT64_MAX;

		if (gap <= MAX_GAP_BYTES) {
			runs[run_count - 1].iov_len += gap;
			total += gap;
		} else {
			runs[run_count++] = remote(slots[i].g, size);
			total += size;
		}
		offsets[i] = total - size;
	}

	ssize_t got = process_vm_readv(go->process->pid, &(struct iovec){ bytes, total }, 1, runs,
				       run_count, 0);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	for (; done < count && (ssize_t)(offsets[done] + size) <= got; done++)
		look_at(go, sink, &slots[done],
			parse(&go->layout, slots[done].g, bytes + offsets[done]), now_ns);
	/* A process that has exited has lost us nothing. */
	if (!done && !runtime_read_word(go->process->pid, go->bias + go->layout.all_goroutines))
		return 0;
	if (!done)
		look_at(go, sink, &slots[done++], (struct goroutine){}, now_ns);
	return done;
}

/* Returns whether it found more. */
static bool add_slots(struct go_process *go)
{
	struct goroutines *all = &go->goroutines;
	pid_t pid = go->process->pid;
	uint64_t slice[3];

	if (!runtime_read(pid, go->bias + go->layout.all_goroutines, slice, sizeof(slice)))
		return false;
	if (slice[1] > slice[2]) {
		go->process->lost_samples++;
		return false;
	}
	if (slice[1] > MAX_GOROUTINES)
		notes_add(unwinder_notes(go->process->unwinder),
			  "only the first %d goroutines of pid %d were sampled", MAX_GOROUTINES,
			  pid);

	size_t known = all->slots.count, length = MIN(slice[1], MAX_GOROUTINES);
	size_t count = length > known ? MIN(length - known, MAX_NEW_SLOTS) : 0;
	_cleanup_free_ uint64_t *pointers = xcalloc(count + 1, 8);

	if (count && !runtime_read(pid, slice[0] + 8 * known, pointers, 8 * count))
		go->process->lost_samples++;
	/* The slice's words are not written at once. */
	if (count && runtime_read_word(pid, go->bias + go->layout.all_goroutines) != slice[0])
		return false;
	for (size_t i = 0; i < count && pointers[i]; i++)
		vec_push(&all->slots, { .g = pointers[i], .seen_ns = all->round_ns });
	return all->slots.count > known;
}

enum look_result go_look_at_goroutines(void *state, const struct task_sink *sink,
				       uint64_t deadline_ns, size_t *count)
{
	struct go_process *go = state;
	struct goroutines *all = &go->goroutines;

	while (go->understood && (all->next < all->slots.count || add_slots(go))) {
		size_t done = look_at_batch(go, sink, all->slots.items + all->next,
					    MIN(all->slots.count - all->next, BATCH));

		if (!done)
			break;
		all->next += done;
		if (all->next < all->slots.count && clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return LOOK_PAUSED;
	}
	*count = all->alive;
	all->next = all->alive = 0;
	all->round_ns = clock_ns(CLOCK_MONOTONIC);
	return LOOK_DONE;
}

void go_end_goroutines(void *state, const struct task_sink *sink, uint64_t end_ns)
{
	struct go_process *go = state;

	vec_for_each(slot, &go->goroutines.slots)
		end_wait(sink, slot, end_ns, true);
	vec_deinit(&go->goroutines.slots);
	go->goroutines = (struct goroutines){};
	explicit_bzero(go->stack, go->process->stack_size);
}
