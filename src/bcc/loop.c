/* The part of tool.h that runs while tracing. */
#include <errno.h>

#include "bcc/tool.h"
#include "bcc/waiter.h"
#include "host/signals.h"
#include "render/message.h"

/* Events taken before the clock and the signals are looked at again. */
enum {
	BATCH_SIZE = 4096
};

#define TICK_NS (100 * NS_PER_MS)

struct loop {
	struct tool *tool;
	struct ring_buffer *ring;
	struct waiter waiter;
	unsigned int batch;
	uint64_t reported_ns, warned_ns, ticked_ns;
};

static void loop_deinit(struct loop *loop)
{
	ring_buffer__free(loop->ring);
	waiter_deinit(&loop->waiter);
}

void tool_announce(struct tool *tool, const char *banner_format, ...)
{
	va_list arguments;

	stop_signals_block(NULL);
	tool->start_ns = clock_ns(CLOCK_MONOTONIC);
	if (tool->json) {
		_cleanup_free_ char *target = target_describe(&tool->target);

		message_note("%s is tracing %s", tool->name, target);
	} else if (banner_format) {
		va_start(arguments, banner_format);
		vprintf(banner_format, arguments);
		va_end(arguments);
		putchar('\n');
	}
}

static int take_record(void *context, void *record, size_t size)
{
	struct loop *loop = context;

	loop->tool->event(loop->tool, record, size);
	return ++loop->batch < BATCH_SIZE ? 0 : -EAGAIN;
}

/* Returns whether there may be more. */
static bool take_batch(struct loop *loop)
{
	loop->batch = 0;
	return loop->ring && ring_buffer__consume(loop->ring) == -EAGAIN;
}

static void wait_and_take(struct loop *loop, uint64_t deadline_ns)
{
	struct tool *tool = loop->tool;
	uint64_t tick_ns = loop->ticked_ns + TICK_NS;

	waiter_wait(&loop->waiter, tool->tick && tick_ns < deadline_ns ? tick_ns : deadline_ns);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (take_batch(loop) || !tool->tick || now_ns < tick_ns)
		return;
	tool->tick(tool, now_ns);
	loop->ticked_ns = now_ns;
}

static uint64_t take_losses(struct loop *loop)
{
	uint64_t losses[TOOL_LOSS_COUNT] = {};

	loop->warned_ns = clock_ns(CLOCK_MONOTONIC);
	collector_take_losses(&loop->tool->collector, losses);
	return warn_of_losses(losses);
}

static void report_lost_events(struct loop *loop)
{
	uint64_t lost = take_losses(loop);

	if (lost && loop->tool->json)
		tool_print_json(json_pack("{sI}", "lost", (json_int_t)lost));
}

static struct error *report_interval(struct loop *loop)
{
	_cleanup_(tallies_deinit) struct tallies tallies = {};
	struct tool *tool = loop->tool;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	tool->elapsed_ns = now_ns - loop->reported_ns;
	loop->reported_ns = now_ns;
	TRY(collector_take_tallies(&tool->collector, &tallies));
	tool->lost = take_losses(loop);
	tool->report(tool, &tallies);
	return NULL;
}

static struct error *flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		return error_from_errno("cannot write to standard output");
	return NULL;
}

static struct error *loop_init(struct loop *loop, struct tool *tool)
{
	loop->tool = tool;
	loop->reported_ns = tool->start_ns;
	if (tool->event) {
		loop->ring =
			ring_buffer__new(bpf_map__fd(collector_map(&tool->collector, "event_ring")),
					 take_record, loop, NULL);
		if (!loop->ring)
			return loader_error(errno, "read the ring buffer");
	}
	return waiter_init(&loop->waiter, &tool->target,
			   loop->ring ? ring_buffer__epoll_fd(loop->ring) : -1);
}

static struct error *finish(struct loop *loop)
{
	/* Detached, the ring runs dry however fast events came. */
	if (loop->ring)
		links_deinit(&loop->tool->collector.links);
	while (take_batch(loop))
		;
	if (loop->tool->report)
		TRY(report_interval(loop));
	else
		report_lost_events(loop);
	return flush_output();
}

struct error *tool_trace(struct tool *tool)
{
	_cleanup_(loop_deinit) struct loop loop = {};
	uint64_t end_ns = tool->duration_ns ? tool->start_ns + tool->duration_ns : UINT64_MAX;
	uint64_t due_ns = tool->interval_ns ? tool->start_ns + tool->interval_ns : UINT64_MAX;

	TRY(loop_init(&loop, tool));
	for (uint64_t reports = 0;;) {
		TRY(flush_output());
		wait_and_take(&loop, due_ns < end_ns ? due_ns : end_ns);

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (loop.waiter.stopped || now_ns >= end_ns)
			break;
		if (!tool->report && now_ns - loop.warned_ns >= NS_PER_S)
			report_lost_events(&loop);
		if (!tool->report || now_ns < due_ns)
			continue;
		if (++reports == tool->interval_count)
			break;
		TRY(report_interval(&loop));
		/* After a stall, such as Ctrl-Z, keep the beat and do not catch up. */
		due_ns += ((now_ns - due_ns) / tool->interval_ns + 1) * tool->interval_ns;
	}
	return finish(&loop);
}
