#include "unit/lib/capture_builder.h"

static void must(struct error *error)
{
	if (!error)
		return;
	fprintf(stderr, "cannot build a capture: %s\n", error->message);
	abort();
}

struct builder *builder_create(const char *path, uint64_t window_ns)
{
	struct builder *builder = xcalloc(1, sizeof(*builder));

	must(capture_writer_create(path, &builder->writer));
	builder->info = (struct capture_info){
		.window_ns = window_ns,
		.cpu_period_ns = 10 * NS_PER_MS,
		.cpu_count = 2,
		.complete = 1,
		.target = "a test",
	};
	vec_push(&builder->threads, {});
	return builder;
}

struct capture *builder_finish(struct builder *builder)
{
	struct capture *capture = NULL;

	for (uint32_t id = 1; id < builder->threads.count; id++) {
		struct capture_thread *thread = &builder->threads.items[id];
		uint64_t left_ns = thread->end_ns - thread->start_ns;

		for (int state = 0; state < STATE_COUNT; state++)
			left_ns -= thread->state_ns[state] < left_ns ? thread->state_ns[state]
								     : left_ns;
		thread->state_ns[STATE_RUNNING] += left_ns;
		capture_put(builder->writer, TABLE_THREADS, id, thread);
	}
	must(capture_writer_finish(builder->writer, &builder->info, &capture));
	capture_writer_destroy(builder->writer);
	vec_deinit(&builder->threads);
	free(builder);
	return capture;
}

uint32_t builder_process(struct builder *builder, uint32_t pid, const char *comm)
{
	return capture_add(builder->writer, TABLE_PROCESSES,
			   &(struct capture_process){ .pid = pid, .comm = comm });
}

uint32_t builder_thread(struct builder *builder, uint32_t process, uint32_t tid, const char *comm)
{
	vec_push(&builder->threads, { .end_ns = builder->info.window_ns,
				      .process = process,
				      .tid = tid,
				      .comm = comm });
	return capture_reserve(builder->writer, TABLE_THREADS);
}

static uint32_t build_stack(struct builder *builder, const char *folded, enum frame_kind kind,
			    const char *module)
{
	_cleanup_free_ char *copy = xstrdup(folded);
	char *rest = *copy ? copy : NULL;
	uint32_t stack = 0;

	for (char *name; (name = strsep(&rest, ";"));) {
		struct capture_frame frame = { .kind = kind, .module = module };

		if (strchr(name, '`'))
			frame.module = strsep(&name, "`");
		frame.name = name;
		stack = capture_push_frame(builder->writer, stack,
					   capture_intern(builder->writer, TABLE_FRAMES, &frame));
	}
	return stack;
}

uint32_t builder_stack(struct builder *builder, const char *folded)
{
	return build_stack(builder, folded, FRAME_NATIVE, "app");
}

uint32_t builder_kernel_stack(struct builder *builder, const char *folded)
{
	return build_stack(builder, folded, FRAME_KERNEL, "[kernel]");
}

uint32_t builder_call(struct builder *builder, const char *name)
{
	return capture_intern(builder->writer, TABLE_CALLS, &(struct capture_call){ name });
}

uint32_t builder_resource(struct builder *builder, struct capture_resource resource)
{
	return capture_intern(builder->writer, TABLE_RESOURCES, &resource);
}

uint32_t builder_event(struct builder *builder, struct capture_event event)
{
	if (!event.weight_ns)
		event.weight_ns = event.state == STATE_RUNNING ? builder->info.cpu_period_ns
							       : event.duration_ns;
	if (!(event.flags & EVENT_TASK))
		builder->threads.items[event.thread].state_ns[event.state] += event.weight_ns;
	return capture_add(builder->writer, TABLE_EVENTS, &event);
}
