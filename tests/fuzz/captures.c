#include "captures.h"

#include "diagnose/judge/judge.h"
#include "fuzz.h"
#include "render/diff.h"
#include "render/format.h"
#include "render/locks.h"
#include "unit/lib/capture_builder.h"

DECLARE_REGISTRY(formats, struct format);

#define MS NS_PER_MS

static uint32_t add_wait(struct builder *b, const char *user, const char *call, const char *kernel,
			 struct capture_event event)
{
	event.state = STATE_BLOCKED;
	event.user_stack = builder_stack(b, user);
	event.call = builder_call(b, call);
	event.kernel_stack = builder_kernel_stack(b, kernel);
	return builder_event(b, event);
}

static uint32_t add_resource(struct builder *b, uint8_t type, uint8_t flags, const char *name)
{
	return builder_resource(
		b,
		(struct capture_resource){
			.address = 64, .process = 1, .type = type, .flags = flags, .name = name });
}

/* Thread 1 waits for a lock of thread 2, which waits for a reply of thread 3, which syncs. */
static void add_chain(struct builder *b, uint64_t start_ns)
{
	uint32_t request =
		capture_add(b->writer, TABLE_REQUESTS,
			    &(struct capture_request){ .start_ns = start_ns,
						       .duration_ns = 100 * MS,
						       .state_ns[STATE_BLOCKED] = 100 * MS,
						       .thread = 1,
						       .label = 1 });

	add_wait(b, "main;take;libc.so.6`pthread_mutex_lock", "futex", "futex_wait",
		 (struct capture_event){
			 start_ns, 100 * MS, .thread = 1, .request = request,
			 .resource = add_resource(b, RESOURCE_FUTEX, RESOURCE_NAMED, "stock"),
			 .wake_source = WAKE_THREAD, .waker = 2,
			 .waker_user_stack =
				 builder_stack(b, "main;libc.so.6`pthread_mutex_unlock") });
	add_wait(b, "main;libc.so.6`recv", "recvfrom", "tcp_recvmsg",
		 (struct capture_event){ start_ns, 99 * MS, .thread = 2, .wake_source = WAKE_THREAD,
					 .waker = 3,
					 .resource = add_resource(b, RESOURCE_TCP,
								  RESOURCE_OUTBOUND, "[::1]:80") });
	add_wait(b, "PostgresMain;pg_fsync", "fsync", "vfs_fsync;io_schedule",
		 (struct capture_event){ start_ns, 98 * MS, .thread = 3,
					 .wake_source = WAKE_INTERRUPT,
					 .resource = add_resource(b, RESOURCE_FILE, 0, "/wal/1") });
}

static void add_endings(struct builder *b)
{
	for (uint32_t thread = 1; thread <= 2; thread++)
		add_wait(b, "main;take;libc.so.6`pthread_mutex_lock", "futex", "futex_wait",
			 (struct capture_event){ 900 * MS, 100 * MS, .thread = thread,
						 .resource = 1, .holder = 3 - thread,
						 .flags = EVENT_CLIPPED_END });
	add_wait(b, "main;libc.so.6`epoll_wait", "epoll_wait", "ep_poll",
		 (struct capture_event){ 700 * MS, 300 * MS, .thread = 3,
					 .flags = EVENT_CLIPPED_END | EVENT_TIMEOUT });
	add_wait(b, "main.take;runtime.gopark", "chan receive", "",
		 (struct capture_event){ 0, 50 * MS, .task = 7, .thread = 1, .flags = EVENT_TASK });
}

/* Thread 1 serves a request by a call to thread 3's service. The window ends during a second. */
static void add_sockets(struct builder *b)
{
	uint32_t peer = add_resource(b, RESOURCE_TCP, RESOURCE_OUTBOUND, "[::1]:5432");
	const struct capture_socket_request requests[] = {
		{ 0, 100 * MS, 100 * MS, .read_ns = MS, .handover_ns = MS, .reply_ns = 100 * MS,
		  .state_ns[STATE_BLOCKED] = 99 * MS, .connection = 1, .key = 1, .service = 1,
		  .route = 1, .thread = 1, .reply_thread = 1, .flags = SOCKET_LEDGER },
		{ 3 * MS, 90 * MS, 90 * MS, .reply_ns = 80 * MS, .connection = 2, .key = 3,
		  .service = 2, .thread = 3, .reply_thread = 3,
		  .flags = SOCKET_INTERNAL | SOCKET_PROVISIONAL },
		{ 900 * MS, 100 * MS, 100 * MS, .reply_ns = 100 * MS, .connection = 1, .key = 5,
		  .service = 1, .thread = 1, .flags = EVENT_CLIPPED_END,
		  .outcome = OUTCOME_OPEN_AT_END },
	};

	capture_add(b->writer, TABLE_SERVICES,
		    &(struct capture_service){ 1, 1, RESOURCE_TCP, "[::]:80" });
	capture_add(b->writer, TABLE_SERVICES,
		    &(struct capture_service){ 2, 1, RESOURCE_TCP, "[::1]:5432" });
	for (const struct capture_socket_request *row = requests;
	     row < requests + ARRAY_SIZE(requests); row++) {
		capture_add(b->writer, TABLE_SOCKET_REQUESTS, row);
		capture_add(b->writer, TABLE_BUCKETS,
			    &(struct capture_bucket){ row->duration_ns, row->duration_ns + MS,
						      row->service, row->route, row->outcome,
						      !!(row->flags & SOCKET_INTERNAL), 1,
						      row->duration_ns, row->read_ns, 1 });
	}
	capture_add(b->writer, TABLE_SOCKET_CALLS,
		    &(struct capture_socket_call){
			    3 * MS, 95 * MS, 95 * MS, .connect_ns = MS, .answer_ns = 80 * MS,
			    .received_ns = 90 * MS, .connection = 3, .key = 3, .parent_key = 1,
			    .peer = peer, .thread = 1, .read_thread = 1, .retransmits = 1 });
}

struct capture *sample_capture(const char *path)
{
	struct builder *b = builder_create(path, NS_PER_S);
	uint32_t shop = builder_process(b, 100, "shop");

	builder_thread(b, shop, 100, "front");
	builder_thread(b, shop, 101, "back");
	builder_thread(b, builder_process(b, 200, "postgres"), 200, "postgres");
	b->threads.items[3].role = THREAD_FOLLOWED;
	capture_add(b->writer, TABLE_LABELS, &(struct capture_label){ "SELECT ?" });
	add_chain(b, 0);
	add_chain(b, 200 * MS);
	add_endings(b);
	add_sockets(b);
	for (enum thread_state state = STATE_RUNNING; state < STATE_BLOCKED; state++)
		builder_event(b, (struct capture_event){ (400 + 50 * state) * MS, 50 * MS * !!state,
							 .thread = 1, .user_stack = 2, .holder = 2,
							 .state = state });
	capture_add(b->writer, TABLE_LINES, &(struct capture_line){ 2, 12, "take", "shop.c" });
	capture_add(b->writer, TABLE_HOLDS,
		    &(struct capture_hold){ 64, 2, 200 * MS, 100 * MS, 1, 40, "stock" });
	capture_add(b->writer, TABLE_THRESHOLDS, &(struct capture_threshold){ .threshold_ns = MS });
	capture_add(b->writer, TABLE_LOSSES, &(struct capture_loss){ 0, 1, MS, "full", "wait" });
	capture_add(b->writer, TABLE_NOTES, &(struct capture_note){ "a note" });
	return builder_finish(b);
}

static uint32_t choose(uint32_t *choices, uint32_t count)
{
	uint32_t choice = *choices % count;

	*choices /= count;
	return choice;
}

static bool render_diff(const struct view *view, enum profile_kind kind, uint32_t choices)
{
	static void (*const writers[])(const struct diff_input *,
				       FILE *) = { diff_write_text, diff_write_json, diff_write_svg,
						   diff_write_html };
	static const struct view_options no_options;
	static struct view *sample;
	const struct diff_options options = { kind, .unscaled = choose(&choices, 2),
					      .has_gate = true };
	_cleanup_(diff_destroyp) struct diff *diff = NULL;

	if (!sample)
		FUZZ_CHECK(fuzz_succeeded(view_create(sample_capture(NULL), &no_options, &sample)));

	const struct view *before = choose(&choices, 2) ? view : sample;
	const struct view *after = choose(&choices, 2) ? sample : view;

	if (!fuzz_succeeded(diff_create(before, after, &options, &diff)))
		return false;
	writers[choose(&choices, ARRAY_SIZE(writers))](
		&(struct diff_input){ diff, .paths = { "before", "after" } }, fuzz_sink());
	return true;
}

bool render_capture(const struct capture *capture, uint32_t choices)
{
	static const char *words[] = { "take", "b*" };
	static const struct view_options filters[] = {
		{},
		{ .show_idle = true },
		{ .since_ns = 50 * MS, .until_ns = 950 * MS },
		{ .min_wait_ns = MS, .kinds = 0x5555 },
		{ .include = { words, 1 } },
		{ .exclude = { words, 1 }, .threads = { words + 1, 1 } },
	};
	uint32_t format_count = formats_end - formats_begin;
	uint32_t format = choose(&choices, format_count + 2);
	enum profile_kind kind = choose(&choices, PROFILE_KIND_COUNT);
	const struct view_options *options = &filters[choose(&choices, ARRAY_SIZE(filters))];
	_cleanup_(view_destroyp) struct view *view = NULL;

	if (!fuzz_succeeded(view_create(capture, options, &view)))
		return false;
	if (format == format_count)
		return render_diff(view, kind, choices);
	if (format > format_count) {
		locks_write_text(view, 0, false, fuzz_sink());
		locks_write_json(view, 0, fuzz_sink());
		return true;
	}
	return fuzz_succeeded(formats_begin[format]->write(
		&(struct render_input){ view, options, kind, .color = choose(&choices, 2) },
		fuzz_sink()));
}
