/* Sums reads and writes by thread and file, as their system calls return. */
#include "bpf/bcc/file_io.h"

#define TALLY_COUNTERS struct file_counters
#define TALLY_DENSE_COUNT 1
#include "bpf/bcc/kernel.h"
#include "bpf/bcc/tally.h"
#include "bpf/bcc/tasks.h"
#include "bpf/syscall.h"

#define MAX_DIRECTORY_DEPTH 64

const volatile struct file_io_settings settings;

static __always_inline bool is_in_directory(const struct file *file, __u32 device)
{
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	if (device != settings.directory_device)
		return false;
	for (int i = 0; i < MAX_DIRECTORY_DEPTH; i++) {
		const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		const struct dentry___tools *more = (const void *)parent;

		if (parent == dentry)
			break;
		if (BPF_CORE_READ(more, d_inode, i_ino) == settings.directory_inode)
			return true;
		dentry = parent;
	}
	return false;
}

__noinline int count_transfer(__u32 tid, __u32 fd, __u64 bytes, int is_write)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	const struct file *file = file_of(task, fd);
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct inode___tools *more = (const void *)inode;
	__u32 mode = BPF_CORE_READ(inode, i_mode);

	if (!inode || (!settings.all_files && (mode & S_IFMT) != S_IFREG))
		return 0;

	__u32 device = BPF_CORE_READ(more, i_sb, s_dev);

	if (settings.directory_inode && !is_in_directory(file, device))
		return 0;

	/* The generation tells a new file from a deleted one whose inode number it has taken. */
	struct keyed_tally *tally = keyed_tally((struct tally_key){
		.id = tid,
		.detail = { BPF_CORE_READ(inode, i_ino),
			    (__u64)BPF_CORE_READ(more, i_generation) << 32 | device },
	});

	if (!tally)
		return 0;
	/* Only this thread adds to its tally. */
	if (is_write) {
		tally->counters.writes++;
		tally->counters.written_bytes += bytes;
	} else {
		tally->counters.reads++;
		tally->counters.read_bytes += bytes;
	}
	bpf_get_current_comm(tally->label.comm, sizeof(tally->label.comm));
	if (!tally->label.name[0]) {
		tally->counters.mode = mode;
		bpf_probe_read_kernel_str(tally->label.name, sizeof(tally->label.name),
					  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	}
	return 0;
}

static __always_inline __u32 descriptor(const void *regs, __u8 position)
{
	return position == 1   ? syscall_argument(regs, 0)
	       : position == 2 ? syscall_argument(regs, 1)
			       : syscall_argument(regs, 2);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, const void *regs, long result)
{
	__u64 number = (__u32)syscall_number(regs);

	barrier_var(number);
	if (number >= IO_CALL_LIMIT)
		return 0;

	__u8 read_from = settings.calls[number].read_from;
	__u8 written_to = settings.calls[number].written_to;

	if (!read_from && !written_to)
		return 0;

	const struct watched_task *state = watched(bpf_get_current_task_btf());
	__u64 bytes = result > 0 ? result : 0;

	if (state && read_from)
		count_transfer(state->tid, descriptor(regs, read_from), bytes, false);
	if (state && written_to)
		count_transfer(state->tid, descriptor(regs, written_to), bytes, true);
	return 0;
}
