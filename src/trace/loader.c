#include "trace/loader.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "host/host.h"
#include "trace/kernel_types.h"

static _printf_(2, 0) int print_debug(enum libbpf_print_level level, const char *format,
				      va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static struct error *no_rights(struct error *error)
{
	return error_hint(
		error, "run it with sudo, or see `wallprof doctor` for the capabilities it needs");
}

static struct error *refused_by_seccomp(const char *action, const char *call)
{
	return error_hint(error_new("cannot %s: a seccomp filter refuses %s", action, call),
			  "allow that call in the container's seccomp profile or the service's "
			  "SystemCallFilter, or run it unconfined");
}

/* For EPERM, or EACCES from anything but the verifier. */
static struct error *denied(struct error *error)
{
	if (!host_may_trace())
		return no_rights(error);
	return error_hint(error, "wallprof has the capabilities, so look for a security module "
				 "(SELinux, AppArmor, lockdown) in the kernel's log, or leave the "
				 "user namespace");
}

bool loader_is_verbose(void)
{
	return getenv("WALLPROF_DEBUG");
}

struct error *loader_prepare(void)
{
	struct rlimit files;

	libbpf_set_print(loader_is_verbose() ? print_debug : NULL);
	/* Perf events take a few descriptors for each CPU. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (!host_may_trace())
		return no_rights(error_new("cannot load BPF programs: permission denied"));
	if (host_seccomp_refuses(SYS_bpf))
		return refused_by_seccomp("load BPF programs", "bpf");
	if (!host_has_btf())
		return error_hint(
			error_new("this kernel has no BTF type information at " HOST_BTF_PATH),
			"use a kernel built with CONFIG_DEBUG_INFO_BTF, and have /sys mounted");
	return NULL;
}

struct error *loader_error(int code, const char *action)
{
	/* The verifier's word for a program that it cannot prove safe is EACCES. */
	struct error *error = abs(code) == EACCES
				      ? error_new("cannot %s: refused by the kernel", action)
				      : error_from_code(code, "cannot %s", action);

	/* The version only explains a failure: a backport may well work. */
	if (kernel_is_too_old())
		return error_hint(error, "wallprof needs Linux 5.15 or later");
	if (error->code == EPERM)
		return denied(error);
	if (error->code == ENOMEM)
		return error_hint(error, "free some memory, or raise this cgroup's memory limit");
	return error_hint(error,
			  "see `wallprof doctor`; WALLPROF_DEBUG=1 shows the kernel's reason");
}

struct error *perf_event_error(int code, const char *action)
{
	if (host_seccomp_refuses(SYS_perf_event_open))
		return refused_by_seccomp(action, "perf_event_open");
	if (code == EACCES && !host_perf_events_are_open())
		return error_hint(
			error_new("cannot %s: kernel.perf_event_paranoid is above 2", action),
			"set that sysctl to 2, or give wallprof CAP_SYS_ADMIN, as sudo does");
	if (code == EACCES)
		return denied(error_from_code(code, "cannot %s", action));
	return loader_error(code, action);
}

struct error *perf_events_check(const char *action)
{
	int code = host_perf_refusal();

	return code ? perf_event_error(code, action) : NULL;
}

const char *usual_section(const struct bpf_program *program)
{
	const char *name = bpf_program__section_name(program);
	bool has_prefix = !strncmp(name, BATCHED_PREFIX, strlen(BATCHED_PREFIX)) ||
			  !strncmp(name, ON_DEMAND_PREFIX, strlen(ON_DEMAND_PREFIX));

	return has_prefix ? strchr(name, '/') + 1 : name;
}

struct error *links_add(struct links *links, const struct bpf_program *program,
			struct bpf_link *link)
{
	if (!link) {
		int code = errno;
		_cleanup_free_ char *action = xasprintf("attach to %s", usual_section(program));

		return loader_error(code, action);
	}
	vec_push(&links->all, link);
	return NULL;
}

struct error *links_add_perf_event(struct links *links, const struct bpf_program *program,
				   const struct perf_event_attr *attributes)
{
	struct perf_event_attr sized = *attributes;

	sized.size = sizeof(sized);
	for (int cpu = 0; cpu < host_cpu_limit(); cpu++) {
		_cleanup_close_ int fd = (int)syscall(SYS_perf_event_open, &sized, -1, cpu, -1,
						      PERF_FLAG_FD_CLOEXEC);

		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0)
			return perf_event_error(errno, "open a perf event");
		TRY(links_add(links, program, bpf_program__attach_perf_event(program, fd)));
		take_fd(&fd);
	}
	return NULL;
}

void links_deinit(struct links *links)
{
	vec_for_each(link, &links->all)
		bpf_link__destroy(*link);
	vec_deinit(&links->all);
}
