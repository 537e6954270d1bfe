/*
 * libbpf relocates each program and shows it to our handler, which keeps a copy and gives libbpf an
 * empty one to load. Once verified, the copy takes over the empty one's descriptor.
 */
#include "trace/program_batch.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "base/lock.h"
#include "host/signals.h"
#include "trace/loader.h"

#define LICENSE "Dual MIT/GPL"

struct batched_program {
	const struct bpf_program *program;
	enum bpf_prog_type type;
	struct bpf_prog_load_opts options;
	struct bpf_insn *instructions; /* NULL once it is installed */
	size_t count;
	bool queued, done;
	int fd; /* until it is installed; or a negative errno */
};

/* libbpf's handlers are the process's, and get no context. */
static struct program_batch *starting;

/* All batches share it. More threads than CPUs would only take more from the traced program. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t progress;
	VEC(struct batched_program *) waiting; /* the longest last */
	int spare_cpus; /* besides the one of the thread that has the batches */
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER };

static int set_attach_type(struct bpf_program *program, long cookie)
{
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;

	(void)cookie;
	return libbpf_prog_type_by_name(usual_section(program), &type, &attach_type)
		       ?: bpf_program__set_expected_attach_type(program, attach_type);
}

/* For a tracing program. libbpf would read all of the kernel's types again to find it. */
static int attach_type_id(const struct btf *kernel, const struct bpf_program *program)
{
	enum bpf_attach_type type = bpf_program__expected_attach_type(program);
	const char *prefix = type == BPF_TRACE_RAW_TP ? "btf_trace_"
			     : type == BPF_TRACE_ITER ? "bpf_iter_"
						      : "";
	_cleanup_free_ char *name =
		xasprintf("%s%s", prefix, strchr(usual_section(program), '/') + 1);

	return btf__find_by_name_kind(kernel, name,
				      type == BPF_TRACE_RAW_TP ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC);
}

static int load(const struct batched_program *batched, struct bpf_prog_load_opts options)
{
	return bpf_prog_load(batched->type, bpf_program__name(batched->program), LICENSE,
			     batched->instructions, batched->count, &options);
}

/* With the lock. The longest goes first, so that all threads end at about the same time. */
static bool load_next(void)
{
	if (!queue.waiting.count)
		return false;

	struct batched_program *batched = queue.waiting.items[--queue.waiting.count];

	pthread_mutex_unlock(&queue.lock);
	batched->fd = load(batched, batched->options);
	pthread_mutex_lock(&queue.lock);
	batched->done = true;
	pthread_cond_broadcast(&queue.progress);
	return true;
}

static void *load_all(void *unused)
{
	HOLD(&queue.lock);
	while (load_next())
		continue;
	queue.spare_cpus++;
	return unused;
}

static int compare_lengths(const void *a, const void *b)
{
	const struct batched_program *const *first = a, *const *second = b;

	return COMPARE((*first)->count, (*second)->count);
}

static void enqueue(struct batched_program *batched)
{
	pthread_t thread;

	batched->queued = true;
	HOLD(&queue.lock);
	vec_push(&queue.waiting, batched);
	vec_sort(&queue.waiting, compare_lengths);
	if (queue.spare_cpus && !start_quiet_thread(&thread, load_all, NULL)) {
		pthread_detach(thread);
		queue.spare_cpus--;
	}
}

/* Takes it out of the queue, unless a thread has it already. */
static void withdraw(struct batched_program *batched)
{
	size_t kept = 0;

	HOLD(&queue.lock);
	vec_for_each(each, &queue.waiting)
		if (*each != batched)
			queue.waiting.items[kept++] = *each;
	batched->queued &= kept == queue.waiting.count;
	queue.waiting.count = kept;
}

static void wait_for(const struct batched_program *batched)
{
	HOLD(&queue.lock);
	while (batched->queued && !batched->done)
		if (!load_next())
			pthread_cond_wait(&queue.progress, &queue.lock);
}

static int take_program(struct bpf_program *program, struct bpf_prog_load_opts *options,
			long is_on_demand)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV },
						       { .code = BPF_JMP | BPF_EXIT } };
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;

	libbpf_prog_type_by_name(usual_section(program), &type, &attach_type);

	int type_id =
		type == BPF_PROG_TYPE_TRACING ? attach_type_id(starting->types->btf, program) : 0;

	if (type_id < 0)
		return type_id;

	struct batched_program *batched = xmalloc(sizeof(*batched));
	size_t count = bpf_program__insn_cnt(program), size = count * sizeof(struct bpf_insn);

	*batched = (struct batched_program){
		.program = program,
		.type = type,
		.options = *options,
		.instructions = memcpy(xmalloc(size), bpf_program__insns(program), size),
		.count = count,
		.fd = -1,
	};
	/* A newer libbpf's struct is longer than ours. */
	batched->options.sz = sizeof(batched->options);
	batched->options.attach_btf_id = type_id;
	vec_push(&starting->programs, batched);
	if (!is_on_demand || starting->loads_all)
		enqueue(batched);

	*options = (struct bpf_prog_load_opts){ .sz = options->sz };
	return bpf_program__set_insns(program, (struct bpf_insn *)return_zero,
				      ARRAY_SIZE(return_zero));
}

void program_batch_register(void)
{
	static bool registered;
	cpu_set_t cpus;

	if (registered)
		return;
	registered = true;
	queue.spare_cpus =
		sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus) - 1;
	for (int is_on_demand = 0; is_on_demand <= 1; is_on_demand++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = is_on_demand,
			    .prog_setup_fn = set_attach_type, .prog_prepare_load_fn = take_program);

		libbpf_register_prog_handler(is_on_demand ? ON_DEMAND_PREFIX : BATCHED_PREFIX,
					     BPF_PROG_TYPE_SOCKET_FILTER, 0, &handler);
	}
}

struct error *program_batch_start(struct program_batch *batch, struct kernel_types *types,
				  struct bpf_object_skeleton *skeleton, const char *action)
{
	TRY(kernel_types_subset(types, *skeleton->obj));
	batch->types = types;
	batch->action = action;
	starting = batch;

	int code = bpf_object__load_skeleton(skeleton);

	starting = NULL;
	if (!code)
		return NULL;
	program_batch_deinit(batch);
	return loader_error(code, action);
}

static void show_verifier_log(const struct batched_program *batched)
{
	_cleanup_free_ char *log = xcalloc(1, BPF_LOG_BUF_SIZE);
	struct bpf_prog_load_opts options = batched->options;

	options.log_level = 1;
	options.log_buf = log;
	options.log_size = BPF_LOG_BUF_SIZE;

	int fd = load(batched, options);

	closep(&fd);
	fprintf(stderr, "the verifier's log of %s:\n%s", bpf_program__name(batched->program), log);
}

static struct error *install(const struct program_batch *batch, struct batched_program *batched)
{
	_cleanup_close_ int fd = take_fd(&batched->fd);

	if (fd < 0 && loader_is_verbose())
		show_verifier_log(batched);
	if (fd < 0)
		return loader_error(fd, batch->action);
	if (dup3(fd, bpf_program__fd(batched->program), O_CLOEXEC) < 0)
		return loader_error(errno, batch->action);
	free(take_ptr(&batched->instructions));
	return NULL;
}

struct error *program_batch_finish(struct program_batch *batch)
{
	vec_for_each(each, &batch->programs) {
		wait_for(*each);
		if ((*each)->queued)
			TRY(install(batch, *each));
	}
	return NULL;
}

struct error *program_batch_demand(struct program_batch *batch, const struct bpf_program *program)
{
	vec_for_each(each, &batch->programs) {
		struct batched_program *batched = *each;

		if (batched->program != program || !batched->instructions)
			continue;
		batched->fd = load(batched, batched->options);
		TRY(install(batch, batched));
	}
	return NULL;
}

struct error *program_batch_iterate(struct program_batch *batch, const struct bpf_program *program,
				    int *fd)
{
	TRY(program_batch_demand(batch, program));

	_cleanup_close_ int link =
		bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, NULL);

	*fd = link < 0 ? link : bpf_iter_create(link);
	return *fd < 0 ? loader_error(*fd, "start a BPF iterator") : NULL;
}

void program_batch_deinit(struct program_batch *batch)
{
	vec_for_each(each, &batch->programs)
		withdraw(*each);
	vec_for_each(each, &batch->programs) {
		wait_for(*each);
		closep(&(*each)->fd);
		free((*each)->instructions);
		free(*each);
	}
	vec_deinit(&batch->programs);
}
