#include "probe/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "host/host.h"
#include "host/proc.h"
#include "host/signals.h"
#include "trace/loader.h"

enum {
	ATTACH_UPROBE_MULTI = 48, /* BPF_TRACE_UPROBE_MULTI, which older headers lack */
	KERNEL_ENOTSUPP = 524,
	SEMAPHORE_SHIFT = 32,
	MAX_CLOSERS = 32,
};

/* BPF_LINK_CREATE's part of union bpf_attr, as it is for such a link. */
struct multi_link {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

static int create_link(const struct multi_link *link)
{
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, link, sizeof(*link));
}

/*
 * The first kernels with such links took `pid` for one thread. Those that take it for a process
 * also refuse a negative one, and so can be told apart.
 */
static bool has_multi_links(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	const struct bpf_prog_load_opts options = { .sz = sizeof(options),
						    .expected_attach_type =
							    (int)ATTACH_UPROBE_MULTI };
	_cleanup_close_ int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing,
						    ARRAY_SIZE(nothing), &options);
	uint64_t offset = 0;
	struct multi_link link = { .program = program,
				   .attach_type = ATTACH_UPROBE_MULTI,
				   .path = (uintptr_t) "/",
				   .offsets = (uintptr_t)&offset,
				   .count = 1 };

	if (program < 0 || create_link(&link) >= 0 || errno != EBADF)
		return false;
	link.pid = UINT32_MAX;
	return create_link(&link) < 0 && errno == EINVAL;
}

void uprobes_choose_method(struct bpf_program *program)
{
	if (!getenv("WALLPROF_PERF_UPROBES") && has_multi_links())
		bpf_program__set_expected_attach_type(program, (int)ATTACH_UPROBE_MULTI);
}

/* These three return an errno value, or 0. */
static int add_link(int program, const char *path, const site_list *sites, bool uretprobes,
		    pid_t pid, fd_list *out)
{
	size_t room = sites->count, count = 0;
	_cleanup_free_ uint64_t *columns = xcalloc(3 * room, sizeof(*columns));

	vec_for_each(site, sites) {
		if (site->uretprobe != uretprobes)
			continue;
		columns[count] = site->offset;
		columns[room + count] = site->semaphore_offset;
		columns[2 * room + count++] = site->cookie.bits;
	}
	if (!count)
		return 0;

	int fd = create_link(&(struct multi_link){ .program = program,
						   .attach_type = ATTACH_UPROBE_MULTI,
						   .path = (uintptr_t)path,
						   .offsets = (uintptr_t)columns,
						   .semaphore_offsets = (uintptr_t)(columns + room),
						   .cookies = (uintptr_t)(columns + 2 * room),
						   .count = count,
						   .flags = uretprobes,
						   .pid = pid });

	if (fd < 0)
		return errno;
	vec_push(out, fd);
	return 0;
}

static int attach_multi(int program, const char *path, const site_list *sites, pid_t pid,
			fd_list *out)
{
	return add_link(program, path, sites, true, pid, out)
		       ?: add_link(program, path, sites, false, pid, out);
}

/* An inherited event would cover children, but makes the target's fork() fail. */
static int attach_events(int program, const char *path, const site_list *sites, pid_t pid,
			 fd_list *out)
{
	int type = host_uprobe_event_type();

	if (type < 0)
		return ENOSYS;
	for (size_t i = 0; i < sites->count; i++) {
		const struct probe_site *site = &sites->items[i];
		const struct perf_event_attr attributes = {
			.size = sizeof(attributes),
			.type = type,
			.config = site->semaphore_offset << SEMAPHORE_SHIFT | site->uretprobe,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = site->offset,
		};
		const struct bpf_link_create_opts options = { .sz = sizeof(options),
							      .perf_event.bpf_cookie =
								      site->cookie.bits };
		_cleanup_close_ int event =
			(int)syscall(SYS_perf_event_open, &attributes, pid ?: -1, pid ? -1 : 0, -1,
				     PERF_FLAG_FD_CLOEXEC);
		int link =
			event < 0 ? -1 : bpf_link_create(program, event, BPF_PERF_EVENT, &options);

		if (link < 0)
			return errno;
		vec_push(out, link);
	}
	return 0;
}

static struct error *uprobes_error(int code, const char *path)
{
	if ((code == ENOSYS || code == EPERM) && host_seccomp_refuses(SYS_perf_event_open))
		return perf_event_error(code, "attach uprobes");
	if (code == ENOSYS)
		return error_hint(error_new("this kernel has no uprobes"),
				  "use one built with CONFIG_UPROBE_EVENTS, and have /sys mounted");
	if (code == EACCES || code == EPERM)
		return error_hint(error_from_code(code, "cannot probe %s", path),
				  "run it with sudo, or add CAP_SYS_ADMIN");
	return error_from_code(code, "cannot probe %s", path);
}

struct error *uprobes_attach(const struct bpf_program *program, struct elf_file *file,
			     const char *path, const site_list *sites, pid_t pid, fd_list *out)
{
	/* The path may lead to another file by now, or only in the target's mount namespace. */
	_cleanup_free_ char *held = xasprintf("/proc/self/fd/%d", file->fd);
	bool multi = (int)bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI;

	if (!elf_file_is_unchanged(file))
		return error_new("will not probe %s: it was overwritten", path);

	int code = (multi ? attach_multi : attach_events)(bpf_program__fd(program), held, sites,
							  pid, out);

	if (code == KERNEL_ENOTSUPP || code == EOPNOTSUPP || code == ENOEXEC)
		return error_hint(
			error_new("the kernel cannot probe an instruction in %s", basename(path)),
			"time another function");
	return code ? uprobes_error(code, path) : NULL;
}

struct error *uprobes_check_process(pid_t pid)
{
	struct proc_status status;

	if (!proc_read_status(pid, &status) || !status.is_zombie || status.threads < 2)
		return NULL;
	return error_hint(error_new("cannot probe process %d: its main thread has exited", pid),
			  "start it as wallprof's command, or keep its main thread alive");
}

struct closing {
	const fd_list *fds;
	size_t next;
};

static void *close_some(void *context)
{
	struct closing *closing = context;

	for (size_t i;
	     (i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->fds->count;)
		close(closing->fds->items[i]);
	return NULL;
}

void uprobes_close(fd_list *fds)
{
	struct closing closing = { .fds = fds };
	pthread_t helpers[MAX_CLOSERS];
	size_t started = 0;

	while (started < MAX_CLOSERS && started + 1 < fds->count &&
	       !start_quiet_thread(&helpers[started], close_some, &closing))
		started++;
	close_some(&closing);
	while (started)
		pthread_join(helpers[--started], NULL);
	vec_deinit(fds);
}
