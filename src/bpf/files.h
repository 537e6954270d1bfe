/* Describes the file that a thread waits on, while its descriptor is certainly still open. */
#pragma once

#include <bpf/bpf_endian.h>

#include "bpf/io_uring.h"
#include "bpf/scratch.h"
#include "bpf/target.h"

#define MAX_PATH_STEPS 24
#define MAX_NAME_SIZE 256
#define MAX_POLLED 8
#define POLL_IN 0x1
#define POLL_OUT 0x4
#define SIGKILL_BIT (1 << 8)
#define MUTEX_CONTENDED 2

/* Adds a component to the path of `used` bytes at the record's tail. Returns its size, or 0. */
__noinline int add_name(__u32 slot, __u64 used, __u64 name)
{
	struct stack_record *record = record_in(slot);

	if (!record || used >= MAX_PATH_SIZE)
		return 0;

	long size =
		bpf_probe_read_kernel_str(record_tail(record) + used, MAX_NAME_SIZE, (void *)name);

	return size > 0 && used + size < MAX_PATH_SIZE ? size : 0;
}

/* Returns the path's final size. */
static __always_inline __u16 end_path(struct stack_record *record, __u64 used, bool whole)
{
	used %= MAX_PATH_SIZE;
	barrier_var(used);
	record_tail(record)[used % MAX_PATH_SIZE] = '\0';
	record_grow(record, used + !whole);
	return used + !whole;
}

/* The path as the task sees it: from its own root, which may be a container's. */
__noinline int add_path(__u32 slot, __u64 task_address, __u64 file_address)
{
	const struct task_struct *task = (const void *)task_address;
	const struct file *file = (const void *)file_address;
	const struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	const struct mount *mount = (const void *)BPF_CORE_READ(file, f_path.mnt) -
				    bpf_core_field_offset(struct mount, mnt);
	struct stack_record *record = record_in(slot);
	bool whole = false;

	if (!record)
		return 0;
	for (int step = 0; step < MAX_PATH_STEPS && !whole; step++) {
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			const struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

			whole = dentry == root || parent == mount;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = parent;
			continue;
		}

		const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		int size = add_name(slot, record->path_size,
				    (__u64)BPF_CORE_READ(dentry, d_name.name));

		if (!size)
			break;
		record->path_size += size;
		whole = parent == dentry || parent == root;
		dentry = parent;
	}
	record->path_size = end_path(record, record->path_size, whole);
	return 0;
}

static __always_inline void describe_inet(struct file_facts *facts, const struct sock *sock)
{
	facts->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
	facts->peer_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (facts->family == AF_INET) {
		bpf_core_read(facts->local_address, 4, &sock->__sk_common.skc_rcv_saddr);
		bpf_core_read(facts->peer_address, 4, &sock->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		bpf_core_read(facts->local_address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(facts->peer_address, 16, &sock->__sk_common.skc_v6_daddr);
	}
	/* An accepted socket is a clone of its listener, and keeps that one's backlog. */
	if (!facts->peer_port)
		facts->socket_end = SOCKET_END_LISTENING;
	else if (BPF_CORE_READ(sock, sk_max_ack_backlog))
		facts->socket_end = SOCKET_END_ACCEPTED;
	else
		facts->socket_end = SOCKET_END_OUTBOUND;
}

static __always_inline void describe_unix(struct stack_record *record, const struct sock *sock)
{
	const struct unix_sock *unix_sock = (const void *)sock;
	const struct unix_address *ours = BPF_CORE_READ(unix_sock, addr);
	const struct unix_sock *peer = (const void *)BPF_CORE_READ(unix_sock, peer);
	const struct unix_address *theirs = BPF_CORE_READ(peer, addr);
	struct file_facts *facts = &record->file;

	if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN || (ours && !peer))
		facts->socket_end = SOCKET_END_LISTENING;
	else if (!ours != !theirs)
		facts->socket_end = ours ? SOCKET_END_ACCEPTED : SOCKET_END_OUTBOUND;
	/* Both ends of a socketpair() name its creator as their peer, whoever holds them now. */
	if (peer && (ours || theirs))
		facts->peer_pid = pid_number((__u64)BPF_CORE_READ(sock, sk_peer_pid));

	const struct unix_address *named = theirs ?: ours;
	__u64 size = BPF_CORE_READ(named, len) - sizeof(facts->family);

	barrier_var(size);
	if (size <= 108 && !bpf_core_read(record_tail(record), size, &named->name[0].sun_path)) {
		record->path_size = size;
		record_grow(record, size);
	}
}

static __always_inline const struct sock *file_sock(const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	return BPF_CORE_READ(socket, sk);
}

__noinline int add_file(__u32 slot, __u64 task, __u64 file_address)
{
	const struct file *file = (const void *)file_address;
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct sock *sock = file_sock(file);
	struct stack_record *record = record_in(slot);

	if (!record || !inode)
		return 0;

	struct file_facts *facts = &record->file;

	facts->inode = BPF_CORE_READ(inode, i_ino);
	facts->mode = BPF_CORE_READ(inode, i_mode);
	facts->filesystem = BPF_CORE_READ(inode, i_sb, s_magic);
	if (!sock)
		return add_path(slot, task, file_address);
	facts->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	facts->socket_type = BPF_CORE_READ(sock, sk_type);
	if (facts->family == AF_INET || facts->family == AF_INET6)
		describe_inet(facts, sock);
	else if (facts->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		describe_unix(record, sock);
	return 0;
}

/* Only the iterator reads the memory of a task other than the current one. */
static __always_inline bool read_memory(void *out, __u32 size, __u64 address,
					struct task_struct *task, bool is_current)
{
	if (is_current)
		return !bpf_probe_read_user(out, size, (void *)address);
	return settings.can_read_tasks &&
	       !bpf_copy_from_user_task(out, size, (void *)address, task, 0);
}

__noinline int has_input(__u64 task, __u32 fd)
{
	const struct sock *sock = file_sock(file_of((const void *)task, fd));

	return BPF_CORE_READ(sock, sk_receive_queue.qlen) != 0;
}

/* The only descriptor of a poll(), or else the first socket that has input. */
static __always_inline const struct file *polled_file(struct stack_record *record,
						      struct task_struct *task, bool is_current,
						      const __u64 *arguments)
{
	for (__u32 i = 0; i < MAX_POLLED && i < (__u32)arguments[1]; i++) {
		struct {
			int fd;
			short events, returned;
		} polled;

		if (!read_memory(&polled, sizeof(polled), arguments[0] + i * sizeof(polled), task,
				 is_current))
			break;
		if ((__u32)arguments[1] > 1 && !has_input(as_number(task), polled.fd))
			continue;
		if ((polled.events & (POLL_IN | POLL_OUT)) == POLL_OUT)
			record->flags |= STACK_POLL_WRITES;
		return file_of(task, polled.fd);
	}
	return NULL;
}

/* The only descriptor of a select(), if it is below 64. */
static __always_inline const struct file *selected_file(struct stack_record *record,
							struct task_struct *task, bool is_current,
							const __u64 *arguments)
{
	__u32 fd = (__u32)arguments[0] - 1;
	__u64 reads = 0, writes = 0;

	if (fd >= 64)
		return NULL;
	read_memory(&reads, sizeof(reads), arguments[1], task, is_current);
	read_memory(&writes, sizeof(writes), arguments[2], task, is_current);
	if ((reads | writes) != 1ULL << fd)
		return NULL;
	if (!reads)
		record->flags |= STACK_POLL_WRITES;
	return file_of(task, fd);
}

/* The first file on the epoll's ready list, or else the epoll itself. */
static __always_inline const struct file *ready_file(const struct file *epoll_file)
{
	const struct eventpoll *epoll = BPF_CORE_READ(epoll_file, private_data);
	const struct list_head *head = __builtin_preserve_access_index(&epoll->rdllist);
	const struct list_head *first = BPF_CORE_READ(head, next);
	const struct epitem *item =
		(const void *)first - bpf_core_field_offset(struct epitem, rdllink);

	return first && first != head ? BPF_CORE_READ(item, ffd.file) : epoll_file;
}

/* The memory of a dying process is gone before user space could look. The layout is glibc's. */
static __always_inline __u32 mutex_owner(const __u64 *arguments)
{
	struct {
		__u32 lock, count, owner, users;
	} mutex = {};

	bpf_probe_read_user(&mutex, sizeof(mutex), (void *)arguments[0]);
	if ((__u32)arguments[2] != MUTEX_CONTENDED || mutex.lock != MUTEX_CONTENDED || !mutex.users)
		return 0;
	return mutex.owner;
}

/* After add_registers(). */
static __always_inline void add_awaited_file(struct stack_record *record, __u32 slot,
					     struct task_struct *task, bool is_current)
{
	const __u8 at[] = ARCH_SYSCALL_ARG_REGS;
	const __u64 arguments[] = { record->regs[at[0]], record->regs[at[1]], record->regs[at[2]] };
	__u64 number = (__u32)ARCH_SYSCALL(record->regs);
	const struct file *file = NULL;

	barrier_var(number);
	if (!(record->flags & STACK_HAS_REGS) || number >= MAX_SYSCALLS)
		return;
	/* Any fatal signal, and another thread's exit() or exec, arrives as this one. */
	if (is_current && (BPF_CORE_READ(task, pending.signal.sig[0]) & SIGKILL_BIT))
		record->flags |= STACK_KILLED;
	switch (settings.descriptor_places[number]) {
	case DESCRIPTOR_FUTEX:
		if (record->flags & STACK_KILLED)
			record->mutex_owner = mutex_owner(arguments);
		return;
	case DESCRIPTOR_FIRST:
		file = file_of(task, arguments[0]);
		break;
	case DESCRIPTOR_REFUSED:
		if (!record->refused_fd)
			return;
		file = file_of(task, record->refused_fd - 1);
		break;
	case DESCRIPTOR_POLL:
		file = polled_file(record, task, is_current, arguments);
		break;
	case DESCRIPTOR_SELECT:
		file = selected_file(record, task, is_current, arguments);
		break;
	case DESCRIPTOR_EPOLL:
		file = ready_file(file_of(task, arguments[0]));
		break;
	case DESCRIPTOR_URING:
		file = ring_file(record, slot, task, arguments[0], record->regs[at[3]]);
		break;
	default:
		return;
	}
	add_file(slot, as_number(task), (__u64)file);
}
