/* A wait counts from halfway before the first look that saw it to halfway after the last. */
#include "runtime/jvm/virtual_threads.h"

#include "base/units.h"
#include "runtime/jvm/task_traits.h"

enum {
	SINCE_VIRTUAL_THREADS = 21,
	MAX_WAITS = 1 << 20,
	MAX_TRIES = 3,
	THREAD_BLOCK_WORDS = 256, /* of glibc's struct pthread, which has the first keys' values */
};

/* The constants of java.lang.VirtualThread. Their values, and which exist, vary even within 21. */
static const char *const states[][2] = {
	{ "PARKED", JAVA_PARKED },      { "TIMED_PARKED", JAVA_PARKED },
	{ "BLOCKED", JAVA_BLOCKED },    { "WAIT", JAVA_WAITING },
	{ "TIMED_WAIT", JAVA_WAITING }, { "STARTED", JAVA_RUNNABLE },
	{ "RUNNABLE", JAVA_RUNNABLE },  { "UNPARKED", JAVA_RUNNABLE },
	{ "YIELDED", JAVA_RUNNABLE },   { "UNBLOCKED", JAVA_RUNNABLE },
};

struct open_wait {
	struct task_wait wait;
	const char *reason;
	uint64_t since_ns; /* it is reckoned from then */
	uint64_t marked_ns;
	struct chunk_mark mark;
};

static uint64_t halfway(uint64_t from_ns, uint64_t to_ns)
{
	return from_ns + (to_ns - from_ns) / 2;
}

static void note(const struct virtual_threads *threads, const char *which, const char *why)
{
	pid_t pid = threads->process->pid;

	notes_add(unwinder_notes(threads->process->unwinder),
		  "the waits of %s virtual threads of Java process %d are not shown, as %s", which,
		  pid, why);
}

/* A JVM keeps its threads under a pthread key. Returns 0 where the C library has those elsewhere.
 */
static uint16_t find_tls_offset(const struct hotspot_layout *layout, pid_t pid)
{
	uint64_t list = hotspot_peek(layout, pid, 0, THREAD_LIST, 8);
	uint64_t thread =
		memory_peek(pid, hotspot_peek(layout, pid, list, THREAD_LIST_ITEMS, 8), 8);
	uint64_t os_thread = hotspot_peek(layout, pid, thread, THREAD_OS_THREAD, 8);
	uint64_t words[THREAD_BLOCK_WORDS];

	runtime_read(pid, hotspot_peek(layout, pid, os_thread, OS_THREAD_PTHREAD, 8), words,
		     sizeof(words));
	for (size_t i = 0; thread && words[0] && i < ARRAY_SIZE(words); i++)
		if (words[i] == thread)
			return 8 * i;
	return 0;
}

static void set_layout(struct virtual_threads *threads)
{
	const struct java_heap *heap = &threads->heap;
	const struct jvm_layout layout = {
		.virtual_thread = heap->tests[JDK_VIRTUAL_THREAD],
		.tls_offset = find_tls_offset(heap->layout, heap->pid),
		.thread_handle = heap->layout->fields[THREAD_CURRENT_OBJECT],
		.thread_id = heap->offsets[JDK_THREAD_ID],
	};

	if (layout.tls_offset && layout.thread_handle)
		threads->process->layout = (struct runtime_layout){ RUNTIME_JVM, .jvm = layout };
}

static bool read_states(struct virtual_threads *threads)
{
	bool found = false;
	uint32_t state;

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (java_heap_constant(&threads->heap, JDK_VIRTUAL_THREAD, states[i][0], &state) &&
		    state && state < VIRTUAL_THREAD_STATES) {
			threads->reasons[state] = states[i][1];
			found = true;
		}
	}
	return found;
}

/* NULL if nothing stands in the way. */
static const char *find_obstacle(const struct virtual_threads *threads)
{
	const struct java_heap *heap = &threads->heap;

	if (!HOTSPOT_HAS_RULES)
		return "their frames are read only on x86-64";
	if (heap->objects.uses_zgc)
		return "ZGC's references cannot be followed from outside; any other collector will "
		       "do";
	if (heap->layout->version < SINCE_VIRTUAL_THREADS ||
	    !hotspot_version_is_known(heap->layout) || !heap->offsets[JDK_THREAD_ID] ||
	    !heap->offsets[JDK_THREAD_STATE] || !heap->offsets[JDK_CHUNK_SP])
		return "its version is not known";
	return NULL;
}

/* Returns whether there are virtual threads, and they can be read. */
static bool prepare(struct virtual_threads *threads)
{
	struct java_heap *heap = &threads->heap;

	heap->layout = &threads->hotspot->layout;
	heap->pid = threads->process->pid;
	if (threads->given_up || !heap->layout->found[THREAD_CURRENT_OBJECT])
		return false;
	java_heap_update(heap);
	if (!heap->classes[JDK_THREAD_CONTINUATION])
		return false;

	const char *obstacle = find_obstacle(threads);

	if (obstacle) {
		note(threads, "the", obstacle);
		threads->given_up = true;
		return false;
	}
	if (!threads->understood) {
		hotspot_find_interpreter(threads->hotspot, heap->pid);
		threads->understood = read_states(threads);
		if (threads->understood && heap->classes[JDK_COUNTING_ROOT] &&
		    !heap->classes[JDK_TRACKING_ROOT])
			note(threads, "some",
			     "jdk.trackAllThreads is false, and so only executors list theirs");
	}
	if (threads->understood && threads->process->layout.kind == RUNTIME_NONE)
		set_layout(threads);
	return threads->understood;
}

/* Whether a collection may have moved objects since then. */
static bool has_collected(struct virtual_threads *threads, uint64_t since_ns)
{
	collections_update(&threads->collections, threads->heap.layout, threads->heap.pid,
			   threads->collections.looked_ns + 1);
	return threads->collections.until_ns > since_ns;
}

static const char *reason_of(const struct virtual_threads *threads,
			     const struct java_object *thread)
{
	uint64_t state = java_heap_number(&threads->heap, thread, JDK_THREAD_STATE, 4);

	return state < VIRTUAL_THREAD_STATES ? threads->reasons[state] : NULL;
}

enum reading {
	READ_RUNS,
	READ_WAITS,
	READ_FAILED,
};

/* One that moves on meanwhile is read again: dropping it would favour long waits over short ones.
 */
static enum reading read_wait(struct virtual_threads *threads, const struct task_sink *sink,
			      struct java_object *thread, struct open_wait *out)
{
	static const struct frame start = { "java.lang.VirtualThread.start", "[jit]", "",
					    .kind = FRAME_NATIVE };
	const struct java_heap *heap = &threads->heap;
	struct unwound stack;

	for (int try = 0; try < MAX_TRIES; try++) {
		if (!(out->reason = reason_of(threads, thread)))
			return READ_RUNS;
		out->wait.runnable = !strcmp(out->reason, JAVA_RUNNABLE);

		bool read = stack_chunks_unwind(&threads->chunks, heap, threads->hotspot,
						threads->process,
						java_heap_reference(heap, thread, JDK_THREAD_CONT),
						threads->round_ns, &stack, &out->mark);

		java_heap_read(heap, thread->address, thread);
		if (!read || (!stack.depth && !out->wait.runnable) ||
		    java_heap_number(heap, thread, JDK_THREAD_ID, 8) != out->wait.task ||
		    reason_of(threads, thread) != out->reason ||
		    !stack_chunks_unchanged(&threads->chunks, heap->pid, &out->mark))
			continue;
		if (!stack.depth)
			unwound_push(&stack, &start, 0);
		out->wait.place =
			sink->number(sink, &(struct task_place){ &stack, .reason = out->reason });
		return READ_WAITS;
	}
	return READ_FAILED;
}

static void end_wait(const struct task_sink *sink, struct open_wait *open, uint64_t end_ns)
{
	task_wait_end(sink, open->wait, open->since_ns, end_ns);
	free(open);
}

static bool is_same_place(const struct open_wait *a, const struct open_wait *b)
{
	return a->reason == b->reason && a->wait.place.stack == b->wait.place.stack;
}

/* Returns false if the collector has got in the way. */
static bool look_at(struct virtual_threads *threads, const struct task_sink *sink,
		    struct java_object *thread, uint64_t now_ns)
{
	uint64_t id = java_heap_number(&threads->heap, thread, JDK_THREAD_ID, 8);
	struct open_wait *open = map_pointer(&threads->waits, id);
	struct open_wait found = { .wait = { .task = id, .last_seen_ns = now_ns },
				   .marked_ns = now_ns };
	bool first = !threads->last_round_ns;
	/* A chunk that has been moved has other bytes, though its thread has not run. */
	bool moved = open && open->marked_ns < threads->collections.until_ns;

	if (open && open->wait.last_seen_ns >= threads->round_ns)
		return true;
	if (open && !moved && open->reason == reason_of(threads, thread) &&
	    stack_chunks_unchanged(&threads->chunks, threads->heap.pid, &open->mark)) {
		open->wait.last_seen_ns = now_ns;
		return true;
	}

	enum reading reading = read_wait(threads, sink, thread, &found);

	if (reading == READ_FAILED && has_collected(threads, threads->found_ns))
		return false;
	if (reading == READ_WAITS && open && (moved || threads->heap.objects.uses_shenandoah) &&
	    is_same_place(open, &found)) {
		open->mark = found.mark;
		open->marked_ns = open->wait.last_seen_ns = now_ns;
		return true;
	}
	found.since_ns = open    ? halfway(open->wait.last_seen_ns, now_ns)
			 : first ? sink->start_ns
				 : now_ns - (threads->round_ns - threads->last_round_ns) / 2;
	found.wait.first_seen_ns = first ? found.since_ns : now_ns;
	found.wait.clipped_start = first;
	if (open) {
		end_wait(sink, open, found.since_ns);
		map_remove(&threads->waits, id);
	}
	if (reading == READ_WAITS && threads->waits.count < MAX_WAITS) {
		open = map_insert(&threads->waits, id)->pointer = xmalloc(sizeof(*open));
		*open = found;
	} else if (reading != READ_RUNS) {
		threads->process->lost_samples++;
		threads->process->lost_ns += now_ns - found.since_ns;
	}
	return true;
}

/* Those that have left their sets have ended. */
static void end_unseen(struct virtual_threads *threads, const struct task_sink *sink)
{
	_cleanup_vec_ address_vec gone = {};

	map_for_each(entry, &threads->waits) {
		struct open_wait *open = entry->pointer;

		if (open->wait.last_seen_ns >= threads->round_ns)
			continue;
		end_wait(sink, open,
			 open->wait.last_seen_ns +
				 (threads->round_ns - threads->last_round_ns) / 2);
		vec_push(&gone, entry->key);
	}
	vec_for_each(id, &gone)
		map_remove(&threads->waits, *id);
}

/* Returns false if they must be looked at again, as a collection has begun. */
static bool look_at_some(struct virtual_threads *threads, const struct task_sink *sink,
			 const address_vec *some)
{
	struct java_object thread;
	size_t count = 0;

	vec_for_each(address, some) {
		java_heap_read(&threads->heap, *address, &thread);
		if (!java_heap_is(&threads->heap, &thread, JDK_VIRTUAL_THREAD))
			continue;
		count++;
		thread_sets_add_scopes(&threads->sets, &threads->heap, &thread);
		if (!look_at(threads, sink, &thread, clock_ns(CLOCK_MONOTONIC)))
			return false;
	}
	if (has_collected(threads, threads->found_ns))
		return false;
	threads->count += count;
	return true;
}

static void begin_round(struct virtual_threads *threads)
{
	threads->last_round_ns = threads->round_ns;
	threads->round_ns = clock_ns(CLOCK_MONOTONIC);
	threads->found_ns = threads->count = 0;
	threads->in_round = prepare(threads);
	thread_sets_rewind(&threads->sets);
}

enum look_result virtual_threads_look(struct virtual_threads *threads, const struct task_sink *sink,
				      uint64_t deadline_ns, size_t *count)
{
	struct thread_sets *sets = &threads->sets;
	_cleanup_vec_ address_vec some = {};

	if (!threads->in_round)
		begin_round(threads);
	if (!threads->in_round)
		return LOOK_DONE;
	if (has_collected(threads, threads->found_ns) || !threads->found_ns) {
		/* Nothing moves while the world is stopped, so the round can wait for a period. */
		if (threads->collections.active)
			return LOOK_DONE;
		threads->found_ns = threads->collections.looked_ns;
		thread_sets_find(sets, &threads->heap);
	}
	for (size_t set = sets->set, bucket = sets->bucket;
	     thread_sets_next(sets, &threads->heap, &some);
	     set = sets->set, bucket = sets->bucket, some.count = 0) {
		if (!look_at_some(threads, sink, &some)) {
			sets->set = set;
			sets->bucket = bucket;
			return LOOK_PAUSED;
		}
		if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return LOOK_PAUSED;
	}
	if (!sets->budget)
		note(threads, "some", "there are too many");
	end_unseen(threads, sink);
	threads->in_round = false;
	/* Threads that come and go between two looks are worth the full pace too. */
	*count = threads->count ?: 1;
	return LOOK_DONE;
}

void virtual_threads_end(struct virtual_threads *threads, const struct task_sink *sink,
			 uint64_t end_ns)
{
	map_for_each(entry, &threads->waits) {
		struct open_wait *open = entry->pointer;

		open->wait.last_seen_ns = end_ns;
		open->wait.clipped_end = true;
		end_wait(sink, open, end_ns);
	}
	map_deinit(&threads->waits);
	threads->in_round = threads->given_up = threads->understood = false;
	threads->round_ns = 0;
	if (threads->chunks.copy.items)
		explicit_bzero(threads->chunks.copy.items, threads->chunks.copy.capacity);
}

void virtual_threads_deinit(struct virtual_threads *threads)
{
	map_for_each(entry, &threads->waits)
		free(entry->pointer);
	map_deinit(&threads->waits);
	thread_sets_deinit(&threads->sets);
	stack_chunks_deinit(&threads->chunks);
}
