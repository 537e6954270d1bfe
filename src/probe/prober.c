#include "probe/prober.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/lock.h"
#include "base/units.h"
#include "bpf/probes/probes.skel.h"
#include "probe/attacher.h"
#include "probe/uprobe.h"
#include "trace/kernel_types.h"
#include "trace/loader.h"
#include "trace/ring.h"

/*
 * What a hit costs, in round figures, and what single-stepping a return instruction adds. A virtual
 * machine pays far more for a trap, and nothing tells us how much.
 */
#define LEAST_HIT_NS 500.0
#define MOST_HIT_NS 4000.0
#define LEAST_STEP_NS 500.0
#define MOST_STEP_NS 12000.0
/* Of a call's time, or of one CPU. */
#define DISTORTING_SHARE 0.1
#define NOTABLE_CPU_SHARE 0.01
/* Between looks at the open calls: at least this long, and this many times what the last took. */
#define LOOK_PAUSE_NS (100 * NS_PER_MS)
#define LOOK_PAUSE_FACTOR 200

enum {
	DEFAULT_RING_SIZE = 16 * MIB
};

struct prober {
	struct prober_options options;
	struct probes_bpf *bpf;
	struct links links;
	struct attach_log log;
	struct attacher *attacher;
	struct calls calls;
	struct ring ring;
	uint64_t until_ns, next_look_ns;
	uint32_t lost_taken;
	int epoll_fd;
};

static struct error *load(struct prober *prober)
{
	const struct prober_options *options = &prober->options;
	_cleanup_(kernel_types_deinit) struct kernel_types types = {};
	struct target_filter filter;

	TRY(target_make_filter(options->target, &filter));
	TRY(loader_prepare());
	TRY(kernel_types_init(&types));

	struct probes_bpf *bpf = prober->bpf = probes_bpf__open_opts(&types.open_options);

	if (!bpf)
		return loader_error(errno, "open the BPF programs");
	bpf->rodata->target_filter = filter;
	bpf->rodata->probe_settings = (struct probe_settings){
		.ring_size = options->ring_size,
		.with_ledgers = options->with_ledgers,
		.with_text =
			options->spec->kind == SPEC_POSTGRES || options->spec->kind == SPEC_MYSQL,
	};
	bpf_map__set_max_entries(bpf->maps.hit_ring, options->ring_size);
	/* These come with the header that describes the recorder's threads. */
	bpf_map__set_autocreate(bpf->maps.stack_ring, false);
	bpf_map__set_autocreate(bpf->maps.scratch, false);
	uprobes_choose_method(bpf->progs.on_hit);
	if (options->with_ledgers &&
	    bpf_map__reuse_fd(bpf->maps.traced_threads, options->threads_map_fd))
		return loader_error(errno, "share the recorder's threads");
	TRY(kernel_types_subset(&types, bpf->obj));
	if (probes_bpf__load(bpf))
		return loader_error(errno, "load BPF programs");
	return target_fill_maps(options->target, bpf->obj);
}

static struct error *attach(struct prober *prober)
{
	const struct probes_bpf *bpf = prober->bpf;

	TRY(links_add(&prober->links, bpf->progs.on_fork, bpf_program__attach(bpf->progs.on_fork)));
	TRY(links_add(&prober->links, bpf->progs.on_exec, bpf_program__attach(bpf->progs.on_exec)));

	struct bpf_link *list = bpf_program__attach_iter(bpf->progs.list_processes, NULL);

	TRY(links_add(&prober->links, bpf->progs.list_processes, list));
	return attacher_create(
		&(struct attacher_options){
			.spec = prober->options.spec,
			.target = prober->options.target,
			.log = &prober->log,
			.on_hit = bpf->progs.on_hit,
			.notice_ring_fd = bpf_map__fd(bpf->maps.notice_ring),
			.process_list_fd = bpf_link__fd(list),
			.control = &bpf->bss->probe_control,
		},
		&prober->attacher);
}

static void take_hit(void *context, const struct record_header *record)
{
	struct prober *prober = context;
	const struct hit *hit = (const void *)record;

	if (hit->time_ns < prober->until_ns)
		calls_take(&prober->calls, hit);
	else
		calls_take_late(&prober->calls, hit);
}

struct error *prober_create(const struct prober_options *options, struct prober **out)
{
	_cleanup_(prober_destroyp) struct prober *prober = xcalloc(1, sizeof(*prober));
	struct epoll_event wakeup = { .events = EPOLLIN | EPOLLET };

	prober->options = *options;
	prober->options.ring_size = options->ring_size ?: DEFAULT_RING_SIZE;
	prober->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	prober->calls = (struct calls){ .log = &prober->log,
					.handler = options->handler,
					.context = options->context };
	attach_log_init(&prober->log);
	TRY(load(prober));

	int ring_fd = bpf_map__fd(prober->bpf->maps.hit_ring);

	TRY(ring_init(&prober->ring, prober->bpf->maps.hit_ring,
		      sizeof(struct hit) + MAX_HIT_TEXT + 2));
	if (epoll_ctl(prober->epoll_fd, EPOLL_CTL_ADD, ring_fd, &wakeup))
		return loader_error(errno, "watch a BPF ring buffer");
	TRY(attach(prober));
	*out = take_ptr(&prober);
	return NULL;
}

void prober_detach(struct prober *prober)
{
	if (prober->attacher)
		attacher_destroy(take_ptr(&prober->attacher));
	links_deinit(&prober->links);
}

void prober_destroy(struct prober *prober)
{
	prober_detach(prober);
	ring_deinit(&prober->ring);
	probes_bpf__destroy(prober->bpf);
	calls_deinit(&prober->calls);
	attach_log_deinit(&prober->log);
	closep(&prober->epoll_fd);
	free(prober);
}

size_t prober_function_count(struct prober *prober)
{
	return attach_log_function_count(&prober->log);
}

const char *prober_function(struct prober *prober, size_t index)
{
	return attach_log_function(&prober->log, (int32_t)index).name;
}

int prober_fd(const struct prober *prober)
{
	return prober->epoll_fd;
}

void prober_read(struct prober *prober, uint64_t until_ns)
{
	struct epoll_event wakeup;

	epoll_wait(prober->epoll_fd, &wakeup, 1, 0);
	prober->until_ns = until_ns;
	ring_read(&prober->ring, take_hit, prober);
}

void prober_spill(struct prober *prober)
{
	ring_spill(&prober->ring);
}

bool prober_may_be_in_call(const struct prober *prober, uint64_t thread_key)
{
	return calls_may_be_open(&prober->calls, thread_key);
}

void prober_watch_open(struct prober *prober)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < prober->next_look_ns)
		return;

	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	calls_look_for_open(&prober->calls, now_ns);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	prober->next_look_ns = now_ns + MAX(LOOK_PAUSE_NS, LOOK_PAUSE_FACTOR * cpu_ns);
}

void prober_visit_open(struct prober *prober)
{
	if (prober->calls.lost != prober->bpf->bss->probe_control.lost)
		return;
	calls_look_for_open(&prober->calls, clock_ns(CLOCK_MONOTONIC));
	/* A call that has returned since the end is gone too, but has sent a hit. */
	prober_read(prober, prober->until_ns);
	calls_visit_open(&prober->calls);
}

uint64_t prober_take_lost(struct prober *prober)
{
	uint32_t lost = prober->bpf->bss->probe_control.lost - prober->lost_taken;

	prober->lost_taken += lost;
	return lost;
}

char *prober_take_note(struct prober *prober)
{
	HOLD(&prober->log.lock);

	return notes_take(&prober->log.notes);
}

static void note_cost(struct prober *prober, double elapsed_ns)
{
	const struct calls *calls = &prober->calls;
	enum spec_kind kind = prober->options.spec->kind;
	double hits = (double)calls->hits + prober->bpf->bss->probe_control.lost;
	double steps = (double)calls->return_hits;
	double least_ns = hits * LEAST_HIT_NS + steps * LEAST_STEP_NS;
	double most_ns = hits * MOST_HIT_NS + steps * MOST_STEP_NS;
	bool distorts = least_ns >= DISTORTING_SHARE * elapsed_ns ||
			(most_ns >= NOTABLE_CPU_SHARE * elapsed_ns &&
			 most_ns >= DISTORTING_SHARE * (double)calls->total_ns);
	const char *effect =
		kind == SPEC_LOCKS ? "each hold is microseconds longer for it"
		: kind == SPEC_FUNCTION
			? "that distorts the result; time a function that is called less often"
			: "that distorts the result for the shortest requests";

	if (kind == SPEC_LOCKS || distorts)
		notes_add(&prober->log.notes,
			  "the target hit %.0f probes a second, at a cost of %.1f%% to %.1f%% of a "
			  "CPU: %s",
			  hits * NS_PER_S / elapsed_ns, 100 * least_ns / elapsed_ns,
			  100 * most_ns / elapsed_ns, effect);
}

void prober_sum_up(struct prober *prober, uint64_t elapsed_ns)
{
	struct attach_log *log = &prober->log;
	uint64_t abandoned = prober->calls.abandoned;
	HOLD(&log->lock);

	if (!log->functions.count && !prober->calls.hits &&
	    prober->options.spec->kind != SPEC_POSTGRES)
		notes_add(&log->notes, "no process of the target had %s",
			  prober->options.spec->text);
	if (abandoned)
		notes_add(&log->notes,
			  "%" PRIu64 " call%s not timed, as no return was seen: an exception, a "
			  "panic, a longjmp or a switch of coroutines can do that",
			  abandoned, abandoned == 1 ? " is" : "s are");
	if (log->late_processes)
		notes_add(&log->notes,
			  "%" PRIu64 " new process%s or librar%s ran for up to %s before being "
			  "probed; calls in that time are missing",
			  log->late_processes, log->late_processes == 1 ? "" : "es",
			  log->late_processes == 1 ? "y" : "ies",
			  format_duration(log->late_ns).text);
	note_cost(prober, (double)(elapsed_ns ?: 1));
}
