/* Which file an io_uring wait is for: that of a worker's request, or of one in a waiter's ring. */
#pragma once

#include "bpf/kernel_io_uring.h"
#include "bpf/scratch.h"

#define MAX_SCANNED_SQES 16
#define MAX_POLL_BUCKETS 256
#define FIXED_FILE_FLAG_BITS 7UL

/* The start of struct io_uring_sqe, whose layout is ABI. */
struct sqe_head {
	__u8 opcode, flags;
	__u16 ioprio;
	__u32 fd;
	__u64 unused[3];
	__u64 user_data;
};

static __always_inline const struct file *fixed_file(const struct io_ring_ctx *ring, __u32 index)
{
	const struct io_ring_ctx___old *old = (const void *)ring;
	const struct io_rsrc_node *node = NULL;
	__u64 tagged = 0;

	if (bpf_core_field_exists(ring->file_table.data)) {
		bpf_probe_read_kernel(&node, sizeof(__u64),
				      BPF_CORE_READ(ring, file_table.data.nodes) + index);
		tagged = BPF_CORE_READ(node, file_ptr);
	} else if (bpf_core_field_exists(old->file_table.files)) {
		bpf_probe_read_kernel(&tagged, sizeof(tagged),
				      (const __u64 *)BPF_CORE_READ(old, file_table.files) + index);
	}
	return (const void *)(tagged & ~FIXED_FILE_FLAG_BITS);
}

/* `first` is the list head of the first bucket. */
__noinline int has_hashed_request(__u64 first, __u64 bucket_size, __u32 hash_bits)
{
	for (__u32 i = 0; i < MAX_POLL_BUCKETS && !(i >> hash_bits); i++) {
		__u64 request = 0;

		bpf_probe_read_kernel(&request, sizeof(request), (void *)(first + i * bucket_size));
		if (request)
			return true;
	}
	return false;
}

static __always_inline bool table_has_request(const struct io_hash_table *table)
{
	return has_hashed_request((__u64)BPF_CORE_READ(table, hbs) +
					  bpf_core_field_offset(struct io_hash_bucket, list),
				  bpf_core_type_size(struct io_hash_bucket),
				  BPF_CORE_READ(table, hash_bits));
}

/* Whether a request waits for a timer, or for a socket or the like to become ready. */
static __always_inline bool awaits_readiness(const struct io_ring_ctx *ring)
{
	const struct io_ring_ctx___old *old = (const void *)ring;

	if (BPF_CORE_READ(ring, timeout_list.next) != &ring->timeout_list)
		return true;
	if (!bpf_core_field_exists(ring->cancel_table))
		return has_hashed_request((__u64)BPF_CORE_READ(old, cancel_hash), sizeof(__u64),
					  BPF_CORE_READ(old, cancel_hash_bits));
	return table_has_request(&ring->cancel_table) ||
	       (bpf_core_field_exists(ring->cancel_table_locked) &&
		table_has_request(&ring->cancel_table_locked));
}

/* The kernel has no list of requests under way, but their entries stay in the queue for a while. */
static __always_inline void read_sqe(struct sqe_head *sqe, const struct io_ring_ctx *ring,
				     __u32 position)
{
	const __u32 *array = BPF_CORE_READ(ring, sq_array);
	__u32 index = position & (BPF_CORE_READ(ring, sq_entries) - 1);
	__u64 size = BPF_CORE_READ(ring, flags) & URING_SETUP_SQE128 ? 128 : 64;

	if (array)
		bpf_probe_read_kernel(&index, sizeof(index), array + index);
	bpf_probe_read_kernel(sqe, sizeof(*sqe), BPF_CORE_READ(ring, sq_sqes) + index * size);
}

/* Whether the oldest completion that the program has not taken is that of the entry. */
static __always_inline bool completes_next(const struct io_ring_ctx *ring,
					   const struct sqe_head *sqe)
{
	const struct io_rings *rings = BPF_CORE_READ(ring, rings);
	__u32 index = BPF_CORE_READ(rings, cq.head) & (BPF_CORE_READ(ring, cq_entries) - 1);
	__u64 size = BPF_CORE_READ(ring, flags) & URING_SETUP_CQE32 ? 32 : 16, user_data = 0;

	bpf_probe_read_kernel(&user_data, sizeof(user_data),
			      (const void *)rings + bpf_core_field_offset(struct io_rings, cqes) +
				      index * size);
	return user_data == sqe->user_data;
}

/* Notes the entry in the record, if it is for storage and, where one has `completed`, is that. */
__noinline int note_sqe(__u32 slot, __u64 task, __u64 ring_address, __u32 position, int completed)
{
	const struct io_ring_ctx *ring = (const void *)ring_address;
	struct stack_record *record = record_in(slot);
	struct sqe_head sqe;

	read_sqe(&sqe, ring, position);
	if (!record || !uring_file_operation(sqe.opcode) ||
	    (completed && !completes_next(ring, &sqe)))
		return false;

	const struct file *file = sqe.flags & URING_SQE_FIXED_FILE
					  ? fixed_file(ring, sqe.fd)
					  : file_of((const void *)task, sqe.fd);
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;

	/* An eventfd and its kin pass for regular files in some kernels. */
	if ((type != S_IFREG && type != S_IFBLK && type != S_IFDIR) ||
	    BPF_CORE_READ(file, f_inode, i_sb, s_magic) == ANON_INODE_MAGIC)
		return false;
	record->uring_opcode = sqe.opcode;
	record->uring_file = (__u64)file;
	return true;
}

/* Notes the ring's latest request for storage, and whether nothing else can end the wait. */
__noinline int note_ring(__u32 slot, __u64 task, __u64 ring_address)
{
	const struct io_ring_ctx *ring = (const void *)ring_address;
	struct stack_record *record = record_in(slot);

	if (!record || !bpf_core_type_exists(struct io_ring_ctx))
		return 0;

	__u32 submitted = BPF_CORE_READ(ring, cached_sq_head);
	__u32 taken = BPF_CORE_READ(ring, rings, cq.head);
	int completed = BPF_CORE_READ(ring, rings, cq.tail) != taken;

	for (__u32 age = 1; age <= MAX_SCANNED_SQES && age <= submitted; age++) {
		if (!note_sqe(slot, task, ring_address, submitted - age, completed))
			continue;
		if (completed || ((int)(submitted - taken) > 0 && !awaits_readiness(ring)))
			record->flags |= STACK_URING_STORAGE;
		break;
	}
	return 0;
}

/* For io_uring_enter(): the file of the ring's latest request for storage, or else the ring's. */
static __always_inline const struct file *ring_file(struct stack_record *record, __u32 slot,
						    const struct task_struct *task, __u32 fd,
						    __u32 enter_flags)
{
	const struct io_uring_task *context = NULL;
	const struct file *file = NULL;

	if (!(enter_flags & URING_ENTER_REGISTERED_RING)) {
		file = file_of(task, fd);
	} else if (bpf_core_field_exists(context->registered_rings)) {
		context = BPF_CORE_READ(task, io_uring);
		bpf_probe_read_kernel(&file, sizeof(__u64), &context->registered_rings[0] + fd);
	}
	note_ring(slot, as_number(task), (__u64)BPF_CORE_READ(file, private_data));
	return (const void *)record->uring_file ?: file;
}

/* The file of the request that an iou-wrk thread is carrying out, or NULL. */
static __always_inline const struct file *worker_file(struct stack_record *record,
						      const struct task_struct *task)
{
	if (!bpf_core_type_exists(struct io_worker))
		return NULL;

	const struct io_worker *worker =
		bpf_core_field_exists(task->worker_private)
			? BPF_CORE_READ(task, worker_private)
			: BPF_CORE_READ((const struct task_struct___old *)task, pf_io_worker);
	const void *work = BPF_CORE_READ(worker, cur_work);
	const struct io_kiocb *request = work - bpf_core_field_offset(struct io_kiocb, work);

	if (!work)
		return NULL;
	record->uring_opcode = BPF_CORE_READ(request, opcode);
	return BPF_CORE_READ(request, file);
}
