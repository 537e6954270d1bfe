#include "host/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/text_file.h"
#include "base/units.h"
#include "host/cpu_times.h"

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_MINOR_FAULTS = 10,
	FIELD_USER = 14,
	FIELD_SYSTEM = 15,
	FIELD_CHILDREN_USER = 16,
	FIELD_CHILDREN_SYSTEM = 17,
	FIELD_START = 22,
	FIELD_CODE_END = 27,
	FIELD_STACK_START = 28,
	FIELD_CPU = 39,
};

enum {
	PF_KTHREAD = 0x00200000,
	MUTEX_CONTENDED = 2,
};

/* The entries whose names are numbers. */
static pid_list list_numbers(const char *path)
{
	DIR *directory = opendir(path);
	pid_list numbers = {};

	if (!directory)
		return numbers;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			vec_push(&numbers, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(directory);
	return numbers;
}

pid_list proc_list_processes(void)
{
	return list_numbers("/proc");
}

pid_list proc_list_threads(pid_t pid)
{
	_cleanup_free_ char *path = xasprintf("/proc/%d/task", pid);

	return list_numbers(path);
}

size_t proc_count_own_descriptors(void)
{
	_cleanup_vec_ pid_list descriptors = list_numbers("/proc/self/fd");

	/* The listing's own is among them. */
	return descriptors.count ? descriptors.count - 1 : 0;
}

bool proc_parse_stat(char *text, struct proc_task *task)
{
	/* The name may hold anything, parentheses too. */
	char *open = text ? strchr(text, '(') : NULL, *at = open ? strrchr(open, ')') : NULL;
	uint64_t fields[FIELD_CPU + 1];

	if (!at || strlen(at) < sizeof(") S"))
		return false;
	*task = (struct proc_task){ .tid = (pid_t)strtol(text, NULL, 10), .state = at[2] };
	snprintf(task->comm, sizeof(task->comm), "%.*s", (int)(at - open - 1), open + 1);
	at += strlen(") S");
	for (int field = FIELD_PARENT; field <= FIELD_CPU; field++)
		fields[field] = strtoull(at, &at, 10);
	task->parent = (pid_t)fields[FIELD_PARENT];
	task->kernel_thread = fields[FIELD_FLAGS] & PF_KTHREAD;
	task->faults = fields[FIELD_MINOR_FAULTS];
	task->user_ns = ticks_to_ns(fields[FIELD_USER]);
	task->system_ns = ticks_to_ns(fields[FIELD_SYSTEM]);
	task->children_ns =
		ticks_to_ns(fields[FIELD_CHILDREN_USER] + fields[FIELD_CHILDREN_SYSTEM]);
	/* A time namespace can put a start before 0, which /proc shows wrapped around. */
	task->start_ticks = (int64_t)ticks_to_ns(fields[FIELD_START]) < 0 ? 0 : fields[FIELD_START];
	task->code_end = fields[FIELD_CODE_END];
	task->stack_start = fields[FIELD_STACK_START];
	task->cpu = fields[FIELD_CPU];
	return true;
}

bool proc_read_process(pid_t pid, struct proc_task *out)
{
	_cleanup_free_ char *stat = text_file_read("/proc/%d/stat", pid);

	if (!proc_parse_stat(stat, out))
		return false;
	out->pid = pid;
	return true;
}

bool proc_read_thread(pid_t pid, pid_t tid, struct proc_task *out)
{
	_cleanup_free_ char *stat = text_file_read("/proc/%d/task/%d/stat", pid, tid);
	_cleanup_free_ char *schedstat = text_file_read("/proc/%d/task/%d/schedstat", pid, tid);
	char *at = schedstat;

	if (!proc_parse_stat(stat, out))
		return false;
	out->pid = pid;
	out->running_ns = at ? strtoull(at, &at, 10) : out->user_ns + out->system_ns;
	out->queued_ns = at ? strtoull(at, &at, 10) : 0;
	out->runs = at ? strtoull(at, &at, 10) : 0;
	return true;
}

/* What follows "KEY:" and its blanks at the start of a line, or "". */
static const char *status_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL)
		if (strncmp(line, key, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	return "";
}

bool proc_read_status(pid_t id, struct proc_status *out)
{
	_cleanup_free_ char *text = id == PROC_SELF ? text_file_read("/proc/self/status")
						    : text_file_read("/proc/%d/status", id);
	const char *ids = status_field(text, "NSpid");

	*out = (struct proc_status){};
	if (!text)
		return false;
	out->pid = (pid_t)strtol(status_field(text, "Tgid"), NULL, 10);
	out->parent = (pid_t)strtol(status_field(text, "PPid"), NULL, 10);
	out->threads = strtoull(status_field(text, "Threads"), NULL, 10);
	out->resident_bytes = strtoull(status_field(text, "VmRSS"), NULL, 10) * KIB;
	out->caught_signals = strtoull(status_field(text, "SigCgt"), NULL, 16);
	out->is_zombie = *status_field(text, "State") == 'Z';
	out->has_seccomp = strtol(status_field(text, "Seccomp"), NULL, 10) != 0;
	out->in_inner_namespace = ids[strspn(ids, "0123456789")] == '\t';
	for (char *end; isdigit((unsigned char)*ids); ids = end + (*end == '\t'))
		out->inner_id = (pid_t)strtol(ids, &end, 10);
	return true;
}

char *proc_read_comm(pid_t pid)
{
	return text_file_read("/proc/%d/comm", pid);
}

/* A contended mutex holds 2 in glibc. Idle waits use other commands or values. */
bool proc_waits_for_mutex(pid_t pid, pid_t tid)
{
	_cleanup_free_ char *text = text_file_read("/proc/%d/task/%d/syscall", pid, tid);
	char *at = text;

	if (!text || strtol(at, &at, 10) != SYS_futex)
		return false;
	strtoull(at, &at, 16);

	int command = (int)strtoull(at, &at, 16) & FUTEX_CMD_MASK;

	return command == FUTEX_LOCK_PI ||
	       (command == FUTEX_WAIT && (uint32_t)strtoull(at, NULL, 16) == MUTEX_CONTENDED);
}

char *proc_read_file_locks(void)
{
	return text_file_read("/proc/locks") ?: xstrdup("");
}

long proc_file_lock_writer(const char *locks, uint32_t asker_pid, uint64_t inode)
{
	_cleanup_free_ char *copy = xstrdup(locks);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char *access = strstr(line, "->") ? NULL : strstr(line, " WRITE "), *end;
		long pid = access ? strtol(access + strlen(" WRITE "), &end, 10) : 0;
		const char *number = pid > 0 ? strrchr(end, ':') : NULL;

		if (number && pid != asker_pid && strtoull(number + 1, NULL, 10) == inode)
			return pid;
	}
	return 0;
}

/* In /proc/locks each waiter, marked "->", stands below the lock that it waits for. */
long proc_file_lock_owner(const char *locks, uint32_t waiter_pid, uint64_t inode)
{
	_cleanup_free_ char *copy = xstrdup(locks);
	long owner = 0;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, "->");
		char *fields[6] = {}, *position;

		/* "1:" or "->", the kind, ADVISORY, the access, the pid, MAJOR:MINOR:INODE */
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strtok_r(i ? NULL : arrow ?: line, " ", &position);

		const char *number = fields[5] ? strrchr(fields[5], ':') : NULL;

		if (!number)
			continue;
		if (!arrow)
			owner = strtol(fields[4], NULL, 10);
		else if (strtoul(fields[4], NULL, 10) == waiter_pid &&
			 strtoull(number + 1, NULL, 10) == inode)
			return owner;
	}
	return 0;
}

bool proc_is_gone(pid_t pid)
{
	return getpgid(pid) < 0 && errno == ESRCH;
}
