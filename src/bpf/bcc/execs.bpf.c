/* Reports each exec. */
#include "bpf/bcc/execs.h"
#include "bpf/bcc/kernel.h"
#include "bpf/bcc/ring.h"
#include "bpf/syscall.h"

#define TEXT_SIZE (EXEC_PATH_SIZE + EXEC_ARGUMENTS_SIZE)
#define MAX_FAILED_ARGUMENTS 256
#define MAX_FAILED_ARGUMENT_SIZE 8192

const volatile struct exec_calls calls;

/* One hook may be preempted by the other, so each has a place of its own. */
enum draft_slot {
	DRAFT_SUCCESS,
	DRAFT_FAILURE,
	DRAFT_COUNT
};

struct draft {
	__u64 used; /* of the text */
	char event[sizeof(struct exec_event) + TEXT_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DRAFT_COUNT);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

static __always_inline struct draft *begin_event(__u32 slot, int result)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	const struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
	const struct task_struct___tools *more = more_of(task);
	struct draft *draft = bpf_map_lookup_elem(&drafts, &slot);

	if (!draft || !task_is_target((__u64)task))
		return NULL;

	struct exec_event *event = (void *)draft->event;

	__builtin_memset(event, 0, sizeof(*event));
	describe_task(&event->task, task);
	event->parent_pid = task_pid(parent);
	event->uid = BPF_CORE_READ(more, real_cred, uid.val);
	event->cpu = bpf_get_smp_processor_id();
	event->result = result;
	if (event->parent_pid)
		BPF_CORE_READ_STR_INTO(&event->parent_comm, parent, comm);
	return draft;
}

/* `size` is what reading the path returned. Returns how much of the text it takes. */
static __always_inline __u64 took_path(struct exec_event *event, long size)
{
	if (size > 0 && size < EXEC_PATH_SIZE)
		return size;
	event->cut = true;
	if (size > 0)
		return EXEC_PATH_SIZE;
	event->text[0] = '\0';
	return 1;
}

/* The kernel has just written the arguments side by side, so all are in memory, and one read does.
 */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm___tools *program)
{
	struct draft *draft = begin_event(DRAFT_SUCCESS, 0);

	if (!draft)
		return 0;

	const struct task_struct___tools *more = more_of(task);
	struct exec_event *event = (void *)draft->event;
	const char *path = BPF_CORE_READ(program, filename);
	__u64 start = BPF_CORE_READ(more, mm, arg_start);
	__u64 size = BPF_CORE_READ(more, mm, arg_end) - start;
	__u64 used = took_path(event, bpf_probe_read_kernel_str(event->text, EXEC_PATH_SIZE, path));

	event->interpreted = BPF_CORE_READ(program, interp) != path;
	if (size > EXEC_ARGUMENTS_SIZE)
		event->cut = true;
	barrier_var(size);
	barrier_var(used);
	if (size > EXEC_ARGUMENTS_SIZE)
		size = EXEC_ARGUMENTS_SIZE;
	if (used > EXEC_PATH_SIZE)
		return 0;
	if (bpf_probe_read_user(event->text + used, size, (void *)start)) {
		event->cut = true;
		size = 0;
	}
	send_event(event, sizeof(*event) + used + size);
	return 0;
}

/* Returns whether there may be more. */
__noinline int add_argument(__u64 list, __u64 index)
{
	__u32 width = syscall_is_32_bit() ? sizeof(__u32) : sizeof(__u64);
	__u32 slot = DRAFT_FAILURE;
	struct draft *draft = bpf_map_lookup_elem(&drafts, &slot);
	const char *argument = NULL;

	if (!draft)
		return false;

	struct exec_event *event = (void *)draft->event;
	__u64 used = draft->used;

	if (!bpf_probe_read_user(&argument, width, (void *)(list + index * width)) && !argument)
		return false;
	if (used <= TEXT_SIZE - MAX_FAILED_ARGUMENT_SIZE) {
		long size = bpf_probe_read_user_str(event->text + used, MAX_FAILED_ARGUMENT_SIZE,
						    argument);

		draft->used += size > 0 ? size : 0;
		if (size > 0 && size < MAX_FAILED_ARGUMENT_SIZE)
			return true;
	}
	event->cut = true;
	return false;
}

/* A failed exec leaves the caller's registers and memory as they were. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, const void *regs, long result)
{
	int number = syscall_number(regs);

	if (result >= 0 || (number != calls.execve && number != calls.execveat))
		return 0;

	bool at = number == calls.execveat;
	__u64 path = at ? syscall_argument(regs, 1) : syscall_argument(regs, 0);
	__u64 list = at ? syscall_argument(regs, 2) : syscall_argument(regs, 1);
	struct draft *draft = begin_event(DRAFT_FAILURE, (int)result);
	int count = 0;

	if (!draft)
		return 0;

	struct exec_event *event = (void *)draft->event;

	draft->used = took_path(event,
				bpf_probe_read_user_str(event->text, EXEC_PATH_SIZE, (void *)path));
	while (list && count < MAX_FAILED_ARGUMENTS && add_argument(list, count))
		count++;
	if (count == MAX_FAILED_ARGUMENTS)
		event->cut = true;

	__u64 used = *(volatile __u64 *)&draft->used;

	if (used <= TEXT_SIZE)
		send_event(event, sizeof(*event) + used);
	return 0;
}
