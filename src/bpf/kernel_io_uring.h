/* The fields of the kernel's io_uring structs that we read; see kernel.h. */
#pragma once

#include "base/uring_operation.h"
#include "bpf/kernel_files.h"

#define URING_SETUP_SQE128 (1 << 10)
#define URING_SETUP_CQE32 (1 << 11)
#define URING_ENTER_REGISTERED_RING (1 << 4)
#define URING_SQE_FIXED_FILE (1 << 0)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_uring {
	__u32 head, tail;
};

struct io_uring_cqe {
	__u64 user_data;
};

struct io_rings {
	struct io_uring cq;
	struct io_uring_cqe cqes[];
};

struct hlist_head {
	void *first;
};

struct io_hash_bucket {
	struct hlist_head list;
};

struct io_hash_table {
	struct io_hash_bucket *hbs;
	unsigned int hash_bits;
};

struct io_rsrc_node {
	unsigned long file_ptr;
};

struct io_ring_ctx {
	unsigned int flags;
	struct io_rings *rings;
	__u32 *sq_array;
	void *sq_sqes;
	unsigned int cached_sq_head, sq_entries, cq_entries;
	struct list_head timeout_list;
	struct io_hash_table cancel_table;
	struct io_hash_table cancel_table_locked; /* 6.0 to 6.12 */
	struct {
		struct {
			struct io_rsrc_node **nodes;
		} data;
	} file_table;
};

struct io_ring_ctx___old {
	struct hlist_head *cancel_hash; /* before 6.0 */
	unsigned int cancel_hash_bits;
	struct {
		void *files; /* before 6.13 */
	} file_table;
};

struct io_uring_task {
	struct file *registered_rings[16];
};

struct io_wq_work {
	int cancel_seq;
};

struct io_kiocb {
	struct file *file;
	__u8 opcode;
	struct io_wq_work work;
};

struct io_worker {
	struct io_wq_work *cur_work;
};

#pragma clang attribute pop
