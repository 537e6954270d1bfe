#include "host/host.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/text_file.h"

bool host_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool host_perf_events_are_open(void)
{
	_cleanup_free_ char *level = text_file_read("/proc/sys/kernel/perf_event_paranoid");

	return host_has_capability(CAP_SYS_ADMIN) || strtol(level ?: "", NULL, 10) <= 2;
}

int host_perf_refusal(void)
{
	struct perf_event_attr nothing = { .type = PERF_TYPE_SOFTWARE,
					   .size = sizeof(nothing),
					   .config = PERF_COUNT_SW_DUMMY };
	_cleanup_close_ int fd = (int)syscall(SYS_perf_event_open, &nothing, -1, sched_getcpu(), -1,
					      PERF_FLAG_FD_CLOEXEC);

	return fd < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS) ? errno : 0;
}

bool host_seccomp_refuses(long call)
{
	/* The kernel itself would find fault with these arguments, in other words. */
	return prctl(PR_GET_SECCOMP) > 0 && syscall(call, -1L, -1L, -1L, -1L, -1L) < 0 &&
	       (errno == EPERM || errno == ENOSYS);
}

bool host_may_trace(void)
{
	return host_has_capability(CAP_SYS_ADMIN) ||
	       (host_has_capability(CAP_BPF) && host_has_capability(CAP_PERFMON));
}

bool host_has_btf(void)
{
	struct stat status;

	return stat(HOST_BTF_PATH, &status) == 0 && status.st_size > 0;
}

bool host_has_kprobes(void)
{
	return access("/sys/bus/event_source/devices/kprobe/type", R_OK) == 0;
}

static int limit_of_cpu_list(const char *path)
{
	/* Such as "0-3,8-11". */
	_cleanup_free_ char *list = text_file_read("%s", path);

	if (!list)
		return (int)sysconf(_SC_NPROCESSORS_CONF);

	const char *last = list;

	for (const char *at = list; *at; at++)
		if (*at == '-' || *at == ',')
			last = at + 1;
	return (int)strtol(last, NULL, 10) + 1;
}

int host_cpu_limit(void)
{
	return limit_of_cpu_list("/sys/devices/system/cpu/possible");
}

int host_present_cpu_limit(void)
{
	return limit_of_cpu_list("/sys/devices/system/cpu/present");
}

char *host_load_text(void)
{
	return text_file_read("/proc/loadavg");
}

size_t host_runnable_threads(void)
{
	_cleanup_free_ char *load = host_load_text();
	const char *slash = load ? strchr(load, '/') : NULL;
	const char *field = slash ? memrchr(load, ' ', slash - load) : NULL;

	return field ? strtoul(field, NULL, 10) : 0;
}

dev_t host_mount_device(uint64_t mount_id)
{
	_cleanup_free_ char *mounts = text_file_read("/proc/self/mountinfo");

	/* A line starts "ID PARENT MAJOR:MINOR". */
	for (char *rest = mounts, *at; (at = strsep(&rest, "\n"));) {
		if (strtoull(at, &at, 10) != mount_id)
			continue;
		strtoul(at, &at, 10);

		unsigned int major = strtoul(at, &at, 10);

		return makedev(major, strtoul(at + (*at == ':'), NULL, 10));
	}
	return 0;
}

int host_uprobe_event_type(void)
{
	_cleanup_free_ char *type = text_file_read("/sys/bus/event_source/devices/uprobe/type");

	return type ? (int)strtol(type, NULL, 10) : -1;
}

int host_pid_digits(void)
{
	_cleanup_free_ char *pid_max = text_file_read("/proc/sys/kernel/pid_max");

	return (int)strlen(pid_max ?: "4194304");
}
