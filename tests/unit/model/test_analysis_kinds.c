/* The kind of a wait and whether it is idle, on captures of what is hard to stage for real. */
#include <linux/futex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/pattern.h"
#include "unit/lib/scene.h"

#define NAMELESS "main;take;libc.so.6`libc.so.6+0x90d00;libc.so.6`libc.so.6+0x85e50"

static void test_star_is_the_only_special_sign_of_a_pattern(void **state)
{
	(void)state;
	assert_true(pattern_matches("a*b*c", "aXbXbXc"));
	assert_true(pattern_matches("<T as U>::[x]*", "<T as U>::[x]"));
	assert_true(pattern_matches("**", ""));
	assert_false(pattern_matches("a*b", "aXbX"));
	assert_false(pattern_matches("a?", "ab"));
	assert_true(pattern_list_matches("one t*o", "two"));
	assert_false(pattern_list_matches("one two", "one two"));
}

#define DATA_FILE                                      \
	{                                              \
		.type = RESOURCE_FILE, .name = "/data" \
	}
#define WORD                                                                                      \
	{                                                                                         \
		.type = RESOURCE_FUTEX, .name = "word", .flags = RESOURCE_NAMED | RESOURCE_SHARED \
	}
#define PEER                                                                            \
	{                                                                               \
		.type = RESOURCE_TCP, .name = "10.0.0.2:80", .detail = "10.0.0.1:4000", \
		.flags = RESOURCE_OUTBOUND                                              \
	}
#define CLIENT                                                                          \
	{                                                                               \
		.type = RESOURCE_TCP, .name = "10.0.0.2:5555", .detail = "10.0.0.1:80", \
		.flags = RESOURCE_ACCEPTED                                              \
	}
#define BITSET                                             \
	{                                                  \
		.operation = FUTEX_WAIT_BITSET, .waker = 2 \
	}

static const struct {
	struct wait wait;
	const char *kind, *resource;
	bool idle;
} cases[] = {
	{ { "write", .kernel = "ext4_buffered_write_iter;down_write;rwsem_down_write_slowpath",
	    .resource = DATA_FILE },
	  "lock",
	  "inode lock of /data",
	  false },
	{ { .kernel = "asm_exc_page_fault;do_user_addr_fault;down_read;schedule" },
	  "lock",
	  "mmap lock",
	  false },
	{ { "ioctl", .kernel = "pipe_write;rt_spin_lock;rt_spin_lock_slowlock" },
	  "lock",
	  "pipe lock",
	  false },
	{ { "ioctl", .kernel = "console_flush;down;__down_common" },
	  "lock",
	  "kernel lock in console_flush",
	  false },
	{ { "ioctl", .kernel = "tty_read;ldsem_down_read" },
	  "lock",
	  "kernel lock in tty_read",
	  false },
	{ { "ioctl", .kernel = "i2c_transfer;rt_mutex_lock" },
	  "lock",
	  "kernel lock in i2c_transfer",
	  false },
	{ { "ioctl", .kernel = "drm_ioctl;ww_mutex_lock" },
	  "lock",
	  "kernel lock in drm_ioctl",
	  false },
	{ { "ioctl", .kernel = "ep_insert;rt_write_lock" },
	  "lock",
	  "kernel lock in ep_insert",
	  false },
	{ { "ioctl", .kernel = "vma_prepare;__vma_start_write;schedule" },
	  "lock",
	  "memory area lock",
	  false },
	{ { "write", .kernel = "xfs_file_buffered_write;xfs_ilock", .resource = DATA_FILE,
	    .event.flags = EVENT_UNINTERRUPTIBLE },
	  "lock",
	  "inode lock of /data",
	  false },
	{ { "read", .kernel = "filemap_read;__folio_lock", .resource = DATA_FILE,
	    .event.flags = EVENT_UNINTERRUPTIBLE | EVENT_IO_WAIT },
	  "disk",
	  "/data",
	  false },
	{ { "futex", .kernel = "futex_lock_pi;rt_mutex_wait_proxy_lock;rt_mutex_slowlock_block",
	    .resource = WORD, .event.operation = FUTEX_LOCK_PI },
	  "lock",
	  "word",
	  false },
	{ { "read", .kernel = "get_signal;do_freezer_trap" }, "frozen", "the freezer", false },
	{ { "io_uring_enter", .resource = DATA_FILE, .event.flags = EVENT_IO_WAIT },
	  "poll",
	  "[io_uring]",
	  true },
	{ { "io_uring_enter", .resource = DATA_FILE,
	    .waker_kernel = "blk_update_request;bio_endio" },
	  "disk",
	  "/data",
	  false },
	{ { "ioctl", .kernel = "rtnl_lock;__mutex_lock.constprop.0" },
	  "lock",
	  "kernel lock in rtnl_lock",
	  false },
	{ { .kernel = "asm_exc_page_fault;filemap_fault;io_schedule", .resource = DATA_FILE },
	  "fault",
	  "/data",
	  false },
	{ { "mmap", .kernel = "try_to_free_mem_cgroup_pages;io_schedule" },
	  "fault",
	  "free memory",
	  false },
	{ { .kernel = "get_signal;do_signal_stop" }, "other", "stopped", false },
	{ { "read", .kernel = "anon_pipe_read", .event = { .flags = EVENT_CLIPPED_END } },
	  "pipe",
	  "",
	  true },
	{ { "restart_syscall", .stack = "main;a;b", .kernel = "do_nanosleep" },
	  "sleep",
	  "",
	  false },
	{ { "pselect6", .stack = "main;a;b", .event = { .flags = EVENT_TIMEOUT } },
	  "sleep",
	  "",
	  false },
	{ { "poll", .resource = PEER, .event = { .operation = 1 } },
	  "network",
	  "10.0.0.2:80",
	  false },
	{ { "poll", .resource = CLIENT, .event = { .operation = 1 } },
	  "network",
	  "clients of 10.0.0.1:80",
	  true },
	{ { "poll", .resource = CLIENT, .event = { .operation = 1, .flags = EVENT_WRITING } },
	  "network",
	  "clients of 10.0.0.1:80",
	  false },
	{ { "poll", .resource = CLIENT, .event = { .operation = 9 } },
	  "poll",
	  "clients of 10.0.0.1:80",
	  true },
	{ { "futex", .stack = NAMELESS, .resource = WORD }, "lock", "word", false },
	{ { "futex", .stack = NAMELESS, .resource = WORD, .event = BITSET },
	  "lock",
	  "word",
	  false },
	{ { "futex", .stack = NAMELESS, .waker_kernel = "do_exit;mm_release", .resource = WORD,
	    .event = BITSET },
	  "child",
	  "thread app (tid 102)",
	  true },
	{ { "futex", .stack = "main;next;libc.so.6`pthread_cond_wait;libc.so.6`__lll_lock_wait",
	    .resource = WORD },
	  "lock",
	  "word",
	  false },
	{ { "futex", .stack = "main;spin;libc.so.6`syscall", .resource = WORD },
	  "condition",
	  "word",
	  true },
	{ { "futex", .stack =
			     "main;call;libstdc++.so.6`std::__atomic_futex_unsigned_base::_M_futex_"
			     "wait_until(unsigned int*)" },
	  "condition",
	  "future",
	  false },
	{ { "futex", .stack = "libjvm.so`ObjectMonitor::enter(JavaThread*);libc.so.6`"
			      "pthread_cond_wait" },
	  "lock",
	  "Java monitor",
	  false },
	{ { "futex", .stack = "runtime.mstart;runtime.findRunnable;runtime.futex" },
	  "condition",
	  "",
	  true },
	{ { "futex", .stack = "runtime.mstart;runtime.findRunnable;runtime.lock2;runtime.futex" },
	  "lock",
	  "lock of the Go runtime",
	  false },
	{ { "epoll_wait",
	    .stack = "PostgresMain;pq_getbyte;app+0x10;secure_read;WaitEventSetWait" },
	  "network",
	  "the client",
	  true },
	{ { "futex", .stack =
			     "PostmasterMain;WalWriterMain;LWLockAcquire;PGSemaphoreLock;libc.so.6`"
			     "sem_wait" },
	  "lock",
	  "lightweight lock",
	  false },
};

static void test_each_wait_gets_its_kind_and_resource(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCENE(scene);
		uint32_t id = scene_add(&scene, cases[i].wait);

		scene_diagnose(&scene);

		const char *kind = kind_name(scene.view->model->events[id].kind),
			   *resource = model_resource(scene.view->model, id);

		if (strcmp(kind, cases[i].kind) != 0 || strcmp(resource, cases[i].resource) != 0 ||
		    scene.view->events[id].idle != cases[i].idle)
			fail_msg("case %zu: %s on '%s', idle %d", i, kind, resource,
				 scene.view->events[id].idle);
	}
}

static void test_wait_within_a_request_is_never_idle(void **state)
{
	SCENE(scene);
	capture_add(scene.builder->writer, TABLE_REQUESTS,
		    &(struct capture_request){ .thread = 1, .duration_ns = 100 * MS });

	uint32_t inside =
		scene_add(&scene, (struct wait){ "epoll_wait", .event = { .thread = 1 } });
	uint32_t outside =
		scene_add(&scene, (struct wait){ "epoll_wait", .event = { .thread = 2 } });

	(void)state;
	scene_diagnose(&scene);
	assert_false(scene.view->events[inside].idle);
	assert_int_equal(scene.view->events[outside].verdict, VERDICT_IDLE);
	assert_int_equal(scene.findings->idle_ns, 100 * MS);
}

#define PERMITS                                           \
	{                                                 \
		.type = RESOURCE_FUTEX, .name = "permits" \
	}

/* Thread 1 sleeps and posts, and the threads 2 and 3 take turns. */
static bool semaphore_is_idle(bool passed_on)
{
	SCENE(scene);
	uint32_t last = 0;

	for (uint32_t turn = 0; turn < 8; turn++) {
		uint32_t thread = 2 + turn % 2;
		uint64_t start_ns = 100 * MS * turn;

		scene_add(&scene,
			  (struct wait){ "nanosleep", "main", .event = { .start_ns = start_ns } });
		last = scene_add(
			&scene,
			(struct wait){ "futex", "run;next" SEM_WAIT, .resource = PERMITS,
				       .event = { .thread = thread,
						  .start_ns = start_ns,
						  .waker = passed_on && turn == 3 ? 2 : 1 } });
	}
	scene_diagnose(&scene);
	return scene.view->events[last].idle;
}

static void test_semaphore_that_feeds_workers_is_idle_but_not_one_that_they_pass_on(void **state)
{
	(void)state;
	assert_true(semaphore_is_idle(false));
	assert_false(semaphore_is_idle(true));
}

static void test_wrapper_leaves_a_wait_to_its_caller(void **state)
{
	SCENE(scene);

	(void)state;
	scene_add(&scene, (struct wait){ "nanosleep",
					 .stack = "main;retry_call;sleep_ms;libc.so.6`nanosleep" });

	const struct finding *sleep = scene_diagnose(&scene);

	assert_string_equal(sleep->function, "retry_call");
}

static uint32_t below(struct scene *scene, uint32_t parent, const char *name, const char *module,
		      uint8_t kind)
{
	struct capture_writer *writer = scene->builder->writer;
	uint32_t frame = capture_intern(
		writer, TABLE_FRAMES,
		&(struct capture_frame){ .name = name, .module = module, .kind = kind });

	return capture_intern(writer, TABLE_STACKS,
			      &(struct capture_stack){ .parent = parent, .frame = frame });
}

static void test_nameless_stub_does_not_hide_that_a_java_worker_is_parked(void **state)
{
	SCENE(scene);
	uint32_t stack =
		below(&scene, 0, "java.util.concurrent.ThreadPoolExecutor.getTask", "", FRAME_JIT);

	(void)state;
	stack = below(&scene, stack, "[jit]", "", FRAME_JIT);
	stack = below(&scene, stack, "Unsafe_Park", "libjvm.so", FRAME_NATIVE);

	uint32_t id = builder_event(
		scene.builder,
		(struct capture_event){ .thread = 1,
					.state = STATE_BLOCKED,
					.duration_ns = MS,
					.user_stack = stack,
					.call = builder_call(scene.builder, "futex") });

	scene_diagnose(&scene);
	assert_int_equal(scene.view->events[id].reason, REASON_PRESET);
}

/* Two threads wake each other in turn, from the code in which they also wait. */
static enum reason reason_of_peers_under(const char *root, uint8_t kind)
{
	SCENE(scene);
	uint32_t stack = below(&scene, 0, root, "", kind), last = 0;
	uint32_t caller = below(&scene, stack, "[jit]", "", FRAME_JIT);
	uint32_t signal = below(&scene, caller, "pthread_cond_signal", "libc.so.6", FRAME_NATIVE);

	stack = below(&scene, caller, "pthread_cond_wait", "libc.so.6", FRAME_NATIVE);
	for (uint32_t turn = 0; turn < 8; turn++)
		last = builder_event(
			scene.builder,
			(struct capture_event){ .thread = 1 + turn % 2,
						.state = STATE_BLOCKED,
						.start_ns = 100 * MS * turn,
						.duration_ns = 90 * MS,
						.wake_source = WAKE_THREAD,
						.waker = 2 - turn % 2,
						.waker_user_stack = signal,
						.user_stack = stack,
						.call = builder_call(scene.builder, "futex") });
	scene_diagnose(&scene);
	return scene.view->events[last].reason;
}

static void test_waits_that_lost_their_callers_are_not_taken_for_a_pool(void **state)
{
	(void)state;
	assert_int_equal(reason_of_peers_under("borrow", FRAME_NATIVE), REASON_HARMFUL);
	assert_int_equal(reason_of_peers_under("[truncated]", FRAME_MARKER), REASON_UNSURE);
}

static void test_reply_on_a_socketpair_is_awaited_and_an_open_wait_has_the_peer_too(void **state)
{
	SCENE(scene);
	struct wait reply = { "read", "main;ask", .event = { .waker = 2 },
			      .resource = { .type = RESOURCE_UNIX,
					    .address = 7,
					    .peer_pid = 100,
					    .detail = "app" } };

	(void)state;
	scene_add(&scene, (struct wait){ "nanosleep", "serve;seek",
					 .event = { .thread = 2, .duration_ns = 900 * MS } });
	scene_add(&scene, reply);
	reply.event.start_ns = 100 * MS;
	reply.waker_kernel = "unix_stream_read_generic;unix_write_space";
	scene_add(&scene, reply);

	uint32_t open = scene_add(
		&scene,
		(struct wait){ "read", "main;ask",
			       .resource = { .type = RESOURCE_UNIX, .address = 7 },
			       .event = { .start_ns = 900 * MS, .flags = EVENT_CLIPPED_END } });

	scene_diagnose(&scene);
	assert_int_equal(scene.view->events[open].reason, REASON_HARMFUL);
	assert_string_equal(model_resource(scene.view->model, open),
			    "unix socket to app (pid 100)");
}

static void test_server_on_a_socketpair_is_not_held_up_by_a_client_that_thinks(void **state)
{
	SCENE(scene);
	struct capture_resource socket = { .type = RESOURCE_UNIX };
	uint32_t answering = builder_stack(scene.builder, "serve;handle;libc.so.6`write");
	uint32_t request = scene_add(&scene, (struct wait){ "read", "serve", .resource = socket,
							    .event = { .waker = 2 } });

	(void)state;
	scene_add(&scene, (struct wait){ "nanosleep", "user;think", .event = { .thread = 2 } });
	scene_add(&scene, (struct wait){ "read", "user;ask", .resource = socket,
					 .event = { .thread = 2,
						    .start_ns = 100 * MS,
						    .waker = 1,
						    .waker_user_stack = answering } });
	scene_diagnose(&scene);
	assert_int_not_equal(scene.view->events[request].reason, REASON_HARMFUL);
}

struct outcome {
	enum wait_kind kind;
	bool idle;
};

static struct outcome judge_queue_at_descriptor(const char *callers)
{
	SCENE(scene);
	_cleanup_free_ char *stack =
		xasprintf("runtime.goexit;main.serve;%s;internal/"
			  "poll.(*fdMutex).rwlock;runtime.semacquire1;runtime.gopark",
			  callers);
	uint32_t id = scene_add(
		&scene, (struct wait){ "semacquire", stack,
				       .event = { .duration_ns = NS_PER_S,
						  .flags = EVENT_TASK | EVENT_CLIPPED_START |
							   EVENT_CLIPPED_END } });

	scene_diagnose(&scene);
	return (struct outcome){ scene.view->model->events[id].kind, scene.view->events[id].idle };
}

static void test_tasks_that_queue_for_a_silent_socket_are_idle_but_not_writers(void **state)
{
	(void)state;
	assert_true(judge_queue_at_descriptor("internal/poll.(*FD).Accept").idle);
	assert_true(judge_queue_at_descriptor("internal/poll.(*FD).ReadFromInet4").idle);
	assert_int_equal(judge_queue_at_descriptor("internal/poll.(*FD).Write").kind, KIND_LOCK);
	assert_int_equal(judge_queue_at_descriptor("os.(*File).Read;internal/poll.(*FD).Read").kind,
			 KIND_LOCK);
}

static bool preset_calls_it_idle(const char *call, const char *callers)
{
	SCENE(scene);
	_cleanup_free_ char *stack = xasprintf("python3.11`Py_RunMain;BaseProcess.run;%s", callers);
	uint32_t id =
		scene_add(&scene, (struct wait){ call, stack,
						 .resource = { .type = strcmp(call, "read")
									       ? RESOURCE_FUTEX
									       : RESOURCE_PIPE } });

	scene_diagnose(&scene);
	return scene.view->events[id].reason == REASON_PRESET;
}

#define RECEIVE ";Connection._recv_bytes;Connection._recv;libc.so.6`read"

static void test_python_pool_is_idle_only_where_it_waits_for_tasks(void **state)
{
	(void)state;
	assert_true(preset_calls_it_idle("read", "worker;SimpleQueue.get" RECEIVE));
	assert_true(preset_calls_it_idle("read", "_process_worker;Queue.get" RECEIVE));
	assert_true(
		preset_calls_it_idle("read", "Pool._handle_results;_ConnectionBase.recv" RECEIVE));
	assert_false(preset_calls_it_idle("read", "worker;_ConnectionBase.recv" RECEIVE));
	assert_false(preset_calls_it_idle("read", "worker;convert;SimpleQueue.get" RECEIVE));
	assert_false(preset_calls_it_idle("read", "_process_worker;convert;Queue.get" RECEIVE));
	assert_false(preset_calls_it_idle("futex", "IMapIterator.next;Condition.wait"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_star_is_the_only_special_sign_of_a_pattern),
		cmocka_unit_test(test_each_wait_gets_its_kind_and_resource),
		cmocka_unit_test(test_wait_within_a_request_is_never_idle),
		cmocka_unit_test(
			test_semaphore_that_feeds_workers_is_idle_but_not_one_that_they_pass_on),
		cmocka_unit_test(test_wrapper_leaves_a_wait_to_its_caller),
		cmocka_unit_test(test_waits_that_lost_their_callers_are_not_taken_for_a_pool),
		cmocka_unit_test(test_nameless_stub_does_not_hide_that_a_java_worker_is_parked),
		cmocka_unit_test(
			test_reply_on_a_socketpair_is_awaited_and_an_open_wait_has_the_peer_too),
		cmocka_unit_test(
			test_server_on_a_socketpair_is_not_held_up_by_a_client_that_thinks),
		cmocka_unit_test(
			test_tasks_that_queue_for_a_silent_socket_are_idle_but_not_writers),
		cmocka_unit_test(test_python_pool_is_idle_only_where_it_waits_for_tasks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
