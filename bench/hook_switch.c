/*
 * Preloaded into a tracer, this lets a benchmark turn it off and on within one run.
 *
 * It notes how each BPF program is attached. On SIGRTMIN it forks a controller, which takes the
 * hooks over, connects to the unix socket $HOOK_SWITCH, and echoes each command once it is done:
 *
 *	u  untraced: the tracer is stopped, and nothing is attached
 *	t  traced: its programs are attached again, and it runs
 *	e  empty programs are on its tracepoints and uprobes, which is the least that they can cost
 *
 * The tracer's clock stands still while it is stopped. So its timers and budgets do as much for
 * each traced second as in an unbroken run. Its output is of no use.
 */
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "workload.h"

enum {
	MAX_FD = 4096,
	ATTACH_UPROBE_MULTI = 48, /* Linux 6.6 */
	/* Threads first catch up on what the hooks missed, which is no part of the steady cost. */
	CATCH_UP_NS = 2 * MS,
};

struct event {
	struct perf_event_attr attributes;
	int pid, cpu, fd;
};

/* What follows the flags of BPF_LINK_CREATE for that type. */
struct uprobe_multi {
	const char *path;
	uint64_t *arrays[3]; /* offsets, semaphores and cookies */
	uint32_t count;
};

struct hook {
	union bpf_attr create;
	struct event event;
	char tracepoint[64];
	uint32_t link_id;
	int link, empty_program;
};

static struct event events[MAX_FD];
static struct hook hooks[MAX_FD];
static int hook_count;
static bool taken_over;
static volatile uint64_t *lag_ns; /* shared with the controller */
static long (*real_syscall)(long number, ...);
static int (*real_clock_gettime)(clockid_t clock, struct timespec *now);

static bool is_perf_event(const struct hook *hook)
{
	return hook->create.link_create.attach_type == BPF_PERF_EVENT;
}

static bool is_uprobe_multi(const struct hook *hook)
{
	return hook->create.link_create.attach_type == ATTACH_UPROBE_MULTI;
}

/* These are paused and not opened anew, which would start their period again. */
static bool is_sampler(const struct hook *hook)
{
	return is_perf_event(hook) && hook->event.attributes.type == PERF_TYPE_SOFTWARE;
}

/* The tracer will still close the number. */
static void release(int fd)
{
	int nothing = open("/dev/null", O_RDONLY);

	CHECK(dup2(nothing, fd) == fd && !close(nothing));
}

static uint32_t link_id(int fd)
{
	struct bpf_link_info info = {};

	return bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) ? 0 : info.id;
}

/* Gives a path to it that stays good. */
static char *hold_file(const char *path)
{
	char *held;

	CHECK(asprintf(&held, "/proc/self/fd/%d", open(path, O_PATH | O_CLOEXEC)) > 0);
	return held;
}

static void note_event(int fd, const struct perf_event_attr *attributes, int pid, int cpu)
{
	CHECK(fd < MAX_FD);
	events[fd] = (struct event){ .pid = pid, .cpu = cpu, .fd = fd };
	memcpy(&events[fd].attributes, attributes, PERF_ATTR_SIZE_VER5);
	events[fd].attributes.size = PERF_ATTR_SIZE_VER5;
	events[fd].attributes.disabled = false;
	if (attributes->type >= PERF_TYPE_MAX)
		events[fd].attributes.uprobe_path =
			(uintptr_t)hold_file((const char *)attributes->uprobe_path);
}

static void copy_uprobes(struct uprobe_multi *uprobes)
{
	size_t size = uprobes->count * sizeof(uint64_t);

	uprobes->path = hold_file(uprobes->path);
	for (int i = 0; i < 3; i++)
		if (uprobes->arrays[i])
			uprobes->arrays[i] = memcpy(malloc(size), uprobes->arrays[i], size);
}

static void note_link(int fd, const union bpf_attr *create, size_t size)
{
	if (create->link_create.attach_type == BPF_TRACE_ITER)
		return;
	/* The gaps provoke it: a read that went unseen makes wallprof watch for splice(). */
	if (taken_over) {
		release(fd);
		return;
	}

	int index = __atomic_fetch_add(&hook_count, 1, __ATOMIC_RELAXED);

	CHECK(index < MAX_FD && size <= sizeof(*create));

	struct hook *hook = &hooks[index];

	memcpy(&hook->create, create, size);
	hook->link = fd;
	hook->link_id = link_id(fd);
	if (is_perf_event(hook))
		hook->event = events[create->link_create.target_fd];
	if (is_uprobe_multi(hook))
		copy_uprobes((void *)&hook->create.link_create.perf_event);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	real_syscall = real_syscall ?: dlsym(RTLD_NEXT, "syscall");

	long result =
		real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (result >= 0 && number == SYS_perf_event_open)
		note_event((int)result, (const void *)words[0], (int)words[1], (int)words[2]);
	if (result >= 0 && number == SYS_bpf && (int)words[0] == BPF_LINK_CREATE)
		note_link((int)result, (const void *)words[1], (uint32_t)words[2]);
	return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	real_clock_gettime = real_clock_gettime ?: dlsym(RTLD_NEXT, "clock_gettime");

	int result = real_clock_gettime(clock, now);

	if (!result && clock == CLOCK_MONOTONIC && lag_ns) {
		uint64_t ns = now->tv_sec * SECOND + now->tv_nsec - *lag_ns;

		*now = (struct timespec){ (time_t)(ns / SECOND), (long)(ns % SECOND) };
	}
	return result;
}

static void load_empty_program(struct hook *hook)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV },
						{ .code = BPF_JMP | BPF_EXIT } };
	struct bpf_link_info info = { .raw_tracepoint = { (uintptr_t)hook->tracepoint,
							  sizeof(hook->tracepoint) } };
	enum bpf_prog_type type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	LIBBPF_OPTS(bpf_prog_load_opts, options);

	if (is_uprobe_multi(hook))
		options.expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI;
	if (is_uprobe_multi(hook) || hook->event.attributes.type >= PERF_TYPE_MAX)
		type = BPF_PROG_TYPE_KPROBE;
	else if (is_perf_event(hook))
		type = BPF_PROG_TYPE_TRACEPOINT;
	else if (hook->create.link_create.attach_type == BPF_TRACE_RAW_TP)
		CHECK(!bpf_obj_get_info_by_fd(hook->link, &info, &(uint32_t){ sizeof(info) }));
	hook->empty_program =
		bpf_prog_load(type, "empty", "Dual MIT/GPL", return_zero, 2, &options);
	CHECK(hook->empty_program >= 0);
}

/* A probed process may have exited. */
static int unless_gone(long fd)
{
	CHECK(fd >= 0 || errno == ESRCH);
	return (int)fd;
}

static int create_link(const struct hook *hook, int program)
{
	union bpf_attr create = hook->create;
	const struct event *event = &hook->event;
	int event_fd = -1;

	create.link_create.prog_fd = program;
	if (is_perf_event(hook)) {
		event_fd = unless_gone(real_syscall(SYS_perf_event_open, &event->attributes,
						    event->pid, event->cpu, -1, 0));
		if (event_fd < 0)
			return -1;
		create.link_create.target_fd = event_fd;
	}

	int link = unless_gone(real_syscall(SYS_bpf, BPF_LINK_CREATE, &create, sizeof(create)));

	if (event_fd >= 0)
		close(event_fd);
	return link;
}

/* The floor leaves out the samplers, and what old kernels have in place of socket tracepoints. */
static void attach(struct hook *hook, bool empty)
{
	if (is_sampler(hook))
		CHECK(empty || !ioctl(hook->event.fd, PERF_EVENT_IOC_ENABLE, 0));
	else if (!empty)
		hook->link = create_link(hook, (int)hook->create.link_create.prog_fd);
	else if (is_perf_event(hook) || is_uprobe_multi(hook))
		hook->link = create_link(hook, hook->empty_program);
	else if (*hook->tracepoint)
		hook->link =
			unless_gone(bpf_raw_tracepoint_open(hook->tracepoint, hook->empty_program));
}

static void detach(struct hook *hook)
{
	if (is_sampler(hook)) {
		CHECK(!ioctl(hook->event.fd, PERF_EVENT_IOC_DISABLE, 0));
	} else if (hook->link >= 0) {
		close(hook->link);
		hook->link = -1;
	}
}

static void control(pid_t tracer)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int benchmark = socket(AF_UNIX, SOCK_STREAM, 0);
	uint64_t stopped_ns = 0;
	char command;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", getenv("HOOK_SWITCH"));
	CHECK(!connect(benchmark, (const struct sockaddr *)&address, sizeof(address)));
	dup2(benchmark, STDERR_FILENO);
	for (int i = 0; i < hook_count; i++)
		load_empty_program(&hooks[i]);
	while (read(benchmark, &command, 1) == 1) {
		if (!stopped_ns) {
			CHECK(!kill(tracer, SIGSTOP));
			stopped_ns = now_ns();
		}
		for (int i = hook_count - 1; i >= 0; i--)
			detach(&hooks[i]);
		for (int i = 0; i < hook_count && command != 'u'; i++)
			attach(&hooks[i], command == 'e');
		sleep_ns(CATCH_UP_NS);
		if (command == 't') {
			*lag_ns += now_ns() - stopped_ns;
			stopped_ns = 0;
			CHECK(!kill(tracer, SIGCONT));
		}
		CHECK(write(benchmark, &command, 1) == 1);
	}
	*lag_ns = 0;
	kill(tracer, SIGCONT);
}

static void take_over(int signal_number)
{
	int saved_errno = errno, kept = 0, released[2];
	pid_t tracer = getpid();

	(void)signal_number;
	taken_over = true;
	/* libbpf makes and closes some links to probe the kernel. */
	for (int i = 0; i < hook_count; i++)
		if (link_id(hooks[i].link) == hooks[i].link_id)
			hooks[kept++] = hooks[i];
	hook_count = kept;
	CHECK(hook_count && !pipe(released));
	if (!_Fork()) {
		close(released[1]);
		CHECK(!read(released[0], &kept, 1));
		control(tracer);
		_exit(0);
	}
	for (int i = 0; i < hook_count; i++)
		release(hooks[i].link);
	close(released[0]);
	close(released[1]);
	errno = saved_errno;
}

__attribute__((constructor)) static void install(void)
{
	lag_ns = mmap(NULL, sizeof(*lag_ns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = take_over, .sa_flags = SA_RESTART },
		  NULL);
}
