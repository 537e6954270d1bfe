#include "model/kernel_stack.h"

#include "base/pattern.h"

/* Most patterns end in a star, for the compiler's suffixes such as ".isra.0". */
static const struct {
	enum kernel_mark mark;
	const char *patterns;
} marks[] = {
	{ KERNEL_LOCK,
	  "mutex_lock* __mutex_lock* down_read* down_write* __down_read* __down_write* "
	  "rwsem_down_* percpu_rwsem_wait* percpu_down_* __percpu_down_* __lock_sock* "
	  "lock_sock_nested* __lock_sock_fast* ww_mutex_lock* __ww_mutex_lock* "
	  /* Not rt_mutex_slowlock_block, which a program's priority-inheriting futex waits in. */
	  "rt_mutex_lock* _rt_mutex_lock* __rt_mutex_lock* rt_mutex_slowlock rt_mutex_slowlock.* "
	  "rt_spin_lock* rt_read_lock* rt_write_lock* rtlock_slowlock* __rwbase_read_lock* "
	  "rwbase_*_lock* down down_interruptible* down_killable* down_timeout* __down __down.* "
	  "__down_common* __down_interruptible* __down_killable* __down_timeout* ldsem_down_* "
	  "__vma_start_write* __vma_enter_locked* __vma_start_exclude_readers* "
	  "vma_mark_detached* __vma_exclude_readers_for_detach* btrfs_drew_*_lock*" },
	{ KERNEL_FAULT, "*exc_page_fault* do_user_addr_fault* do_page_fault* handle_mm_fault*" },
	{ KERNEL_RECLAIM, "try_to_free_*pages* *mem_cgroup_handle_over_high* try_to_compact_pages* "
			  "reclaim_throttle*" },
	{ KERNEL_STOPPED, "do_signal_stop* ptrace_stop*" },
	{ KERNEL_FROZEN, "do_freezer_trap* __refrigerator*" },
	{ KERNEL_DISK,
	  "io_schedule* balance_dirty_pages* jbd2_* xlog_* submit_bio* blk_* bio_endio* "
	  "nvme_* virtblk_* scsi_* rpc_wait_bit_killable* folio_wait_* wait_on_page_* "
	  "iomap_dio_complete* io_complete_rw* io_async_buf_func*" },
	{ KERNEL_NETWORK,
	  "sk_wait_data* sk_stream_wait_* inet_csk_accept* *inet_stream_connect* tcp_* udp_* "
	  "unix_stream_* unix_dgram_* __skb_wait_for_more_packets* net_rx_action*" },
	{ KERNEL_PIPE, "pipe_read* pipe_write* anon_pipe_* pipe_wait* fifo_open*" },
	{ KERNEL_FUTEX, "futex_wait* futex_lock_pi*" },
	{ KERNEL_SLEEP, "do_nanosleep* hrtimer_nanosleep*" },
	{ KERNEL_POLL, "do_sys_poll* do_select* ep_poll do_epoll_wait*" },
	{ KERNEL_EXIT, "do_exit* mm_release*" },
	{ KERNEL_CONSUMED, "unix_write_space*" },
	{ KERNEL_IO_WORKER, "io_wq_worker io_wqe_worker io_worker_handle_work*" },
	{ KERNEL_LOCK_WRAPPER, "*_lock *_lock_killable *_ilock lock_rename* lock_two_*" },
};

static const struct {
	const char *name, *callers;
} locks[] = {
	{ "mmap lock",
	  "mmap_*_lock* do_user_addr_fault* do_page_fault* lock_mm_and_find_vma* vm_mmap_pgoff* "
	  "__vm_munmap* do_mprotect_pkey* *madvise* *sys_brk* *mremap* dup_mmap* "
	  "*access_remote_vm* __mm_populate*" },
	{ "memory area lock", "*vma_*" },
	{ "inode lock",
	  "*_write_iter* *_file_*write* path_openat* open_last_lookups* lookup_slow* "
	  "walk_component* "
	  "*unlinkat* filename_create* lock_rename* iterate_dir* do_truncate* "
	  "*_file_*read* *_llseek* chmod_common* chown_common* vfs_unlink* vfs_rename* vfs_*xattr* "
	  "xfs_ilock* btrfs_inode_lock* *_fallocate*" },
	{ "file position lock", "*fdget_pos*" },
	{ "pipe lock", "pipe_lock* *pipe_read* *pipe_write*" },
	{ "socket lock", "tcp_* udp_* inet_*" },
};

static uint32_t marks_of(const struct capture_frame *frame)
{
	for (size_t i = 0; frame->kind == FRAME_KERNEL && i < ARRAY_SIZE(marks); i++)
		if (pattern_list_matches(marks[i].patterns, frame->name))
			return marks[i].mark;
	return 0;
}

struct kernel_facts *kernel_facts_create(const struct capture *capture)
{
	_cleanup_free_ uint32_t *frames = xcalloc(capture->frames.count, sizeof(*frames));
	struct kernel_facts *stacks = xcalloc(capture->stacks.count, sizeof(*stacks));

	for (size_t id = 1; id < capture->frames.count; id++)
		frames[id] = marks_of(&capture->frames.items[id]);
	for (size_t id = 1; id < capture->stacks.count; id++) {
		const struct capture_stack *node = &capture->stacks.items[id];

		stacks[id] = stacks[node->parent];
		stacks[id].marks &= ~KERNEL_LOCK_WRAPPER;
		if (frames[node->frame] & KERNEL_LOCK_WRAPPER && !(stacks[id].marks & KERNEL_LOCK))
			stacks[id].lock_caller = node->frame;
		if (frames[node->frame] & ~stacks[id].marks & KERNEL_LOCK)
			stacks[id].lock_caller = capture->stacks.items[node->parent].frame;
		stacks[id].marks |= frames[node->frame];
	}
	return stacks;
}

const char *kernel_lock_name(const char *caller)
{
	for (size_t i = 0; i < ARRAY_SIZE(locks); i++)
		if (pattern_list_matches(locks[i].callers, caller))
			return locks[i].name;
	return NULL;
}
