/* What filetop shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

#define IO_CALL_LIMIT 512

/* Which arguments of a system call are the descriptors, counting from 1; 0 for none. */
struct io_call {
	__u8 read_from, written_to;
};

struct file_io_settings {
	__u64 directory_inode; /* 0 for any */
	__u32 directory_device;
	bool all_files;
	struct io_call calls[IO_CALL_LIMIT];
};

/* Keyed by tid, inode, and generation and device. `mode` is not a sum. */
struct file_counters {
	__u64 reads, writes, read_bytes, written_bytes;
	__u64 mode;
};
