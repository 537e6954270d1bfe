#include "triage/snapshot.h"

#include <dirent.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/file/text_file.h"
#include "base/units.h"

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
	FIELD_CPU = 39,
};

enum {
	PF_KTHREAD = 0x00200000,
	MUTEX_CONTENDED = 2,
};

DEFINE_CLEANUP(DIR *, closedir)

bool snapshot_parse_stat(char *text, struct snapshot_task *task)
{
	/* The name may hold anything, parentheses too. */
	char *open = text ? strchr(text, '(') : NULL, *at = open ? strrchr(open, ')') : NULL;
	uint64_t fields[FIELD_CPU + 1];

	if (!at || strlen(at) < sizeof(") S"))
		return false;
	*task = (struct snapshot_task){ .tid = (pid_t)strtol(text, NULL, 10), .state = at[2] };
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
	task->cpu = fields[FIELD_CPU];
	return true;
}

static void add_task(struct snapshot_tasks *tasks, const struct snapshot_task *task)
{
	vec_push(&tasks->all, *task);
	map_insert(&tasks->index, task->tid)->value = tasks->all.count;
}

/* The next entry whose name is a number, or 0. */
static pid_t next_id(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return (pid_t)strtol(entry->d_name, NULL, 10);
	return 0;
}

static void add_thread(struct snapshot *snapshot, pid_t pid, pid_t tid)
{
	_cleanup_free_ char *stat = text_file_read("/proc/%d/task/%d/stat", pid, tid);
	_cleanup_free_ char *schedstat = text_file_read("/proc/%d/task/%d/schedstat", pid, tid);
	struct snapshot_task thread;
	char *at = schedstat;

	if (!snapshot_parse_stat(stat, &thread))
		return;
	thread.pid = pid;
	thread.running_ns = at ? strtoull(at, &at, 10) : thread.user_ns + thread.system_ns;
	thread.queued_ns = at ? strtoull(at, &at, 10) : 0;
	thread.runs = at ? strtoull(at, &at, 10) : 0;
	add_task(&snapshot->threads, &thread);
}

static void add_process(struct snapshot *snapshot, pid_t pid)
{
	_cleanup_free_ char *stat = text_file_read("/proc/%d/stat", pid);
	_cleanup_free_ char *path = xasprintf("/proc/%d/task", pid);
	struct snapshot_task process;

	if (pid == getpid() || map_find(&snapshot->processes.index, pid) ||
	    !snapshot_parse_stat(stat, &process))
		return;
	process.pid = pid;
	add_task(&snapshot->processes, &process);

	_cleanup_(closedirp) DIR *threads = opendir(path);

	for (pid_t tid; (tid = next_id(threads));)
		add_thread(snapshot, pid, tid);
}

static void add_cgroup(struct snapshot *snapshot, const char *path)
{
	_cleanup_free_ char *members = text_file_read("%s/cgroup.procs", path);
	_cleanup_(closedirp) DIR *directory = opendir(path);

	for (char *rest = members, *line; (line = strsep(&rest, "\n"));)
		add_process(snapshot, (pid_t)strtol(line, NULL, 10));
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		_cleanup_free_ char *below = xasprintf("%s/%s", path, entry->d_name);

		add_cgroup(snapshot, below);
	}
}

void snapshot_take(struct snapshot *snapshot, const char *directory)
{
	snapshot->time_ns = clock_ns(CLOCK_MONOTONIC);
	snapshot->boot_ticks = clock_ns(CLOCK_BOOTTIME) / ticks_to_ns(1);
	if (directory) {
		add_cgroup(snapshot, directory);
		return;
	}

	_cleanup_(closedirp) DIR *proc = opendir("/proc");

	for (pid_t pid; (pid = next_id(proc));)
		add_process(snapshot, pid);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	vec_deinit(&snapshot->processes.all);
	vec_deinit(&snapshot->threads.all);
	map_deinit(&snapshot->processes.index);
	map_deinit(&snapshot->threads.index);
}

/* A contended mutex holds 2 in glibc. Idle waits use other commands or values. */
static bool waits_for_mutex(const struct snapshot_task *thread)
{
	_cleanup_free_ char *text =
		text_file_read("/proc/%d/task/%d/syscall", thread->pid, thread->tid);
	char *at = text;

	if (!text || strtol(at, &at, 10) != SYS_futex)
		return false;
	strtoull(at, &at, 16);

	int command = (int)strtoull(at, &at, 16) & FUTEX_CMD_MASK;

	return command == FUTEX_LOCK_PI ||
	       (command == FUTEX_WAIT && (uint32_t)strtoull(at, NULL, 16) == MUTEX_CONTENDED);
}

void snapshot_count_waiters(const struct snapshot *snapshot, struct figures *figures)
{
	vec_for_each(thread, &snapshot->threads.all) {
		bool stuck = thread->state == 'D';

		if (!stuck &&
		    (thread->state != 'S' || thread->kernel_thread || !waits_for_mutex(thread)))
			continue;

		size_t position = map_value(&snapshot->processes.index, thread->pid) - 1;
		struct process_figures *process = figures_process(
			figures, thread->pid, snapshot->processes.all.items[position].comm);

		*(stuck ? &process->stuck : &process->locked) += 1;
	}
}
