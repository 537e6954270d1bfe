/*
 * libuv's src/threadpool.c keeps the jobs that no thread has taken in two circular lists. Their
 * heads are static, so a stripped library does not name them: there, each pair of words among its
 * few variables is tried as one.
 */
#include "runtime/v8/thread_pool.h"

#include "base/pattern.h"
#include "base/units.h"
#include "host/memory.h"
#include "runtime/v8/layout.h"

#define MAX_VARIABLE_BYTES (8 * KIB)
#define MAX_JOBS 10000

/* struct uv__queue and struct uv__work, from include/uv/threadpool.h. */
struct link {
	uint64_t next, previous;
};

struct work {
	uint64_t function, done, loop;
	struct link link;
};

struct job {
	uint64_t function, round;
	struct task_wait wait;
	uint64_t since_ns;
};

struct thread_pool {
	struct runtime_process *process;
	uint64_t heads[2];                         /* if they have names */
	uint64_t variables, variable_count;        /* if not */
	uint64_t no_heads[MAX_VARIABLE_BYTES / 8]; /* what each held when it was found to be none */
	struct map jobs;                           /* by address */
	uint64_t idle_threads;                     /* the address of their count, or 0 */
	uint32_t spoken_for; /* how many of the next jobs have a thread on its way */
	uint64_t round, looked_ns, now_ns;
	size_t seen;
};

static const struct task_wait_rule waits[] = {
	{ "queued", .class = { KIND_CONDITION, OP_NONE, "libuv thread pool" } },
};

const struct task_traits thread_pool_task_traits = {
	.runtime = "v8 *",
	.noun = "job",
	.plural = "jobs",
	.title = "Queued jobs",
	.waits = waits,
	.wait_count = ARRAY_SIZE(waits),
};

static bool find_lists(struct thread_pool *pool, const struct module *module)
{
	if (module_find_symbol(module, "slow_io_pending_wq", &pool->heads[1], NULL) &&
	    module_find_symbol(module, "wq", &pool->heads[0], NULL)) {
		module_find_symbol(module, "idle_threads", &pool->idle_threads, NULL);
		return true;
	}
	if (!pattern_matches("libuv.so*", module->object->module))
		return false;
	vec_for_each(section, &module->object->file->sections) {
		if (section->sh_type != SHT_NOBITS || section->sh_flags & SHF_TLS ||
		    section->sh_size > MAX_VARIABLE_BYTES)
			continue;
		pool->variables = module->bias + section->sh_addr;
		pool->variable_count = section->sh_size / 8;
	}
	return pool->variable_count;
}

void *thread_pool_attach(struct runtime_process *process, const struct module *module)
{
	struct v8_version version;
	struct module other;

	if (!pattern_list_matches(V8_MODULES, module->object->module) ||
	    !v8_version_read(module, process->pid, &version))
		return NULL;

	_cleanup_free_ struct thread_pool *pool = xcalloc(1, sizeof(*pool));

	pool->process = process;
	snprintf(process->name, sizeof(process->name), "v8 %u.%u", version.major, version.minor);
	for (size_t at = 0; unwinder_next_module(process->unwinder, process->pid, &at, &other);)
		if (pattern_list_matches("libuv.so* " V8_MODULES, other.object->module) &&
		    find_lists(pool, &other))
			return take_ptr(&pool);
	return NULL;
}

static void forget_jobs(struct thread_pool *pool)
{
	map_for_each(entry, &pool->jobs)
		free(entry->pointer);
	map_deinit(&pool->jobs);
}

void thread_pool_detach(void *state)
{
	forget_jobs(state);
	free(state);
}

/* A job began and ended about halfway between two looks. */
static uint64_t halfway_ns(const struct thread_pool *pool, const struct task_sink *sink)
{
	return pool->looked_ns ? (pool->looked_ns + pool->now_ns) / 2 : sink->start_ns;
}

static void end_job(const struct task_sink *sink, struct job *job, uint64_t end_ns)
{
	job->wait.weight_ns = end_ns > job->since_ns ? end_ns - job->since_ns : 0;
	if (job->wait.weight_ns)
		sink->add(sink, &job->wait);
}

static const struct frame *frame_at(const struct thread_pool *pool, uint64_t address)
{
	return unwinder_frame_at(pool->process->unwinder, pool->process->pid, address);
}

/* It has no stack yet, so it is shown as its function, waiting where libuv queued it. */
static struct task_place_ids place_of(const struct thread_pool *pool, const struct task_sink *sink,
				      uint64_t function)
{
	static const struct frame queue = { "uv__work_submit", "libuv", "", .kind = FRAME_NATIVE };
	struct unwound stack = {};

	unwound_push(&stack, &queue, 0);
	unwound_push(&stack, frame_at(pool, function), 0);
	return sink->number(sink, &(struct task_place){ .stack = &stack, .reason = "queued" });
}

static void see_job(struct thread_pool *pool, const struct task_sink *sink, uint64_t address,
		    uint64_t function)
{
	struct map_entry *entry = map_insert(&pool->jobs, address);
	struct job *job = entry->pointer = entry->pointer ?: xcalloc(1, sizeof(*job));

	if (job->function != function) {
		if (job->function)
			end_job(sink, job, halfway_ns(pool, sink));
		*job = (struct job){
			.function = function,
			.since_ns = halfway_ns(pool, sink),
			.wait = { .task = address,
				  .place = place_of(pool, sink, function),
				  .first_seen_ns = pool->looked_ns ? pool->now_ns : sink->start_ns,
				  .clipped_start = !pool->looked_ns },
		};
	}
	job->round = pool->round;
	job->wait.last_seen_ns = pool->now_ns;
}

/* Returns whether it met a job. The main list may hold one link that stands for the slow list. */
static bool walk_list(struct thread_pool *pool, const struct task_sink *sink, uint64_t head,
		      uint64_t address)
{
	uint64_t previous = head;
	bool met_job = false;
	struct work work;

	for (int others = 0; address != head && others < 2 && pool->seen < MAX_JOBS;
	     previous = address, address = work.link.next) {
		if (!runtime_read(pool->process->pid, address - offsetof(struct work, link), &work,
				  sizeof(work)) ||
		    work.link.previous != previous)
			break;
		if (!frame_at(pool, work.function) || !frame_at(pool, work.done)) {
			others++;
			continue;
		}
		if (pool->spoken_for)
			pool->spoken_for--;
		else
			see_job(pool, sink, address, work.function);
		pool->seen++;
		met_job = true;
	}
	return met_job;
}

static void walk_variables(struct thread_pool *pool, const struct task_sink *sink)
{
	uint64_t words[MAX_VARIABLE_BYTES / 8];

	runtime_read(pool->process->pid, pool->variables, words, 8 * pool->variable_count);
	for (size_t i = 0; i + 1 < pool->variable_count; i++) {
		uint64_t both = words[i] ^ hash_number(words[i + 1]);

		if (words[i] && words[i + 1] && both != pool->no_heads[i] &&
		    !walk_list(pool, sink, pool->variables + 8 * i, words[i]))
			pool->no_heads[i] = both;
	}
}

enum look_result thread_pool_look(void *state, const struct task_sink *sink, uint64_t deadline_ns,
				  size_t *count)
{
	struct thread_pool *pool = state;
	_cleanup_vec_ VEC(uint64_t) taken = {};

	(void)deadline_ns; /* A list that is left and come back to has changed. */
	pool->round++;
	pool->seen = 0;
	pool->now_ns = clock_ns(CLOCK_MONOTONIC);
	/* A thread that was woken counts as idle until it has a CPU. Its job lacks no thread. */
	pool->spoken_for =
		pool->idle_threads ? memory_peek(pool->process->pid, pool->idle_threads, 4) : 0;
	for (size_t i = 0; pool->heads[0] && i < ARRAY_SIZE(pool->heads); i++) {
		walk_list(pool, sink, pool->heads[i],
			  runtime_read_word(pool->process->pid, pool->heads[i]));
		pool->spoken_for = 0; /* Slow jobs may use only half of the threads. */
	}
	if (pool->variable_count)
		walk_variables(pool, sink);
	if (pool->seen == MAX_JOBS)
		notes_add(unwinder_notes(pool->process->unwinder),
			  "only the first %d jobs in the libuv thread pool's queue of pid %d were "
			  "sampled",
			  MAX_JOBS, pool->process->pid);
	map_for_each(entry, &pool->jobs) {
		struct job *job = entry->pointer;

		if (job->round == pool->round)
			continue;
		end_job(sink, job, halfway_ns(pool, sink));
		free(job);
		vec_push(&taken, entry->key);
	}
	vec_for_each(address, &taken)
		map_remove(&pool->jobs, *address);
	pool->looked_ns = pool->now_ns;
	*count = pool->jobs.count;
	return LOOK_DONE;
}

void thread_pool_end(void *state, const struct task_sink *sink, uint64_t end_ns)
{
	struct thread_pool *pool = state;

	map_for_each(entry, &pool->jobs) {
		struct job *job = entry->pointer;

		job->wait.clipped_end = true;
		job->wait.last_seen_ns = end_ns;
		end_job(sink, job, end_ns);
	}
	forget_jobs(pool);
	pool->looked_ns = 0;
}
