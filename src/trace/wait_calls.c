#include "trace/wait_calls.h"

#include <sys/syscall.h>

#define ON_DESCRIPTOR(name) [SYS_##name] = { .descriptor = DESCRIPTOR_FIRST }

static const struct wait_call calls[MAX_SYSCALLS] = {
	ON_DESCRIPTOR(read),
	ON_DESCRIPTOR(readv),
	ON_DESCRIPTOR(pread64),
	ON_DESCRIPTOR(preadv),
	ON_DESCRIPTOR(preadv2),
	ON_DESCRIPTOR(write),
	ON_DESCRIPTOR(writev),
	ON_DESCRIPTOR(pwrite64),
	ON_DESCRIPTOR(pwritev),
	ON_DESCRIPTOR(pwritev2),
	ON_DESCRIPTOR(vmsplice),
	ON_DESCRIPTOR(recvfrom),
	ON_DESCRIPTOR(recvmsg),
	ON_DESCRIPTOR(recvmmsg),
	ON_DESCRIPTOR(sendto),
	ON_DESCRIPTOR(sendmsg),
	ON_DESCRIPTOR(sendmmsg),
	ON_DESCRIPTOR(accept),
	ON_DESCRIPTOR(accept4),
	ON_DESCRIPTOR(connect),
	ON_DESCRIPTOR(fsync),
	ON_DESCRIPTOR(fdatasync),
	ON_DESCRIPTOR(sync_file_range),
	ON_DESCRIPTOR(syncfs),
	ON_DESCRIPTOR(fallocate),
	ON_DESCRIPTOR(ftruncate),
	ON_DESCRIPTOR(getdents64),
	ON_DESCRIPTOR(readahead),
	ON_DESCRIPTOR(lseek),
	ON_DESCRIPTOR(ioctl),
	ON_DESCRIPTOR(shutdown),
	ON_DESCRIPTOR(mq_timedreceive),
	ON_DESCRIPTOR(mq_timedsend),
	/* sendfile and splice are left out: either of their two descriptors may be the slow one. */
	[SYS_io_uring_enter] = { .descriptor = DESCRIPTOR_URING },
	[SYS_nanosleep] = { .descriptor = DESCRIPTOR_REFUSED },
	[SYS_clock_nanosleep] = { .descriptor = DESCRIPTOR_REFUSED },
	[SYS_fcntl] = { .descriptor = DESCRIPTOR_FIRST, .operation_at = 2 },
	[SYS_flock] = { .descriptor = DESCRIPTOR_FIRST, .operation_at = 2 },
	[SYS_ppoll] = { .descriptor = DESCRIPTOR_POLL, .operation_at = 2, .timeout_pointer_at = 3 },
	[SYS_pselect6] = { .descriptor = DESCRIPTOR_SELECT,
			   .operation_at = 1,
			   .timeout_pointer_at = 5 },
	[SYS_epoll_pwait] = { .descriptor = DESCRIPTOR_EPOLL, .timeout_ms_at = 4 },
	[SYS_epoll_pwait2] = { .descriptor = DESCRIPTOR_EPOLL, .timeout_pointer_at = 4 },
#ifdef SYS_poll /* arm64 has only the newer forms */
	[SYS_poll] = { .descriptor = DESCRIPTOR_POLL, .operation_at = 2, .timeout_ms_at = 3 },
	[SYS_select] = { .descriptor = DESCRIPTOR_SELECT,
			 .operation_at = 1,
			 .timeout_pointer_at = 5 },
	[SYS_epoll_wait] = { .descriptor = DESCRIPTOR_EPOLL, .timeout_ms_at = 4 },
#endif
	[SYS_futex] = { .descriptor = DESCRIPTOR_FUTEX,
			.awaited = AWAITS_FUTEX,
			.operation_at = 2,
			.timeout_pointer_at = 4 },
	[SYS_wait4] = { .awaited = AWAITS_PID },
	[SYS_waitid] = { .awaited = AWAITS_TYPED_ID },
	[SYS_semop] = { .awaited = AWAITS_SEMAPHORES },
	[SYS_semtimedop] = { .awaited = AWAITS_SEMAPHORES, .timeout_pointer_at = 4 },
	[SYS_msgrcv] = { .awaited = AWAITS_MESSAGES },
	[SYS_msgsnd] = { .awaited = AWAITS_MESSAGES },
};

const struct wait_call *wait_call(int number)
{
	static const struct wait_call unknown;

	return number >= 0 && number < MAX_SYSCALLS ? &calls[number] : &unknown;
}

uint64_t call_argument(const __u64 regs[ARCH_REG_COUNT], unsigned int at)
{
	static const uint8_t places[] = ARCH_SYSCALL_ARG_REGS;

	return at ? regs[places[at - 1]] : 0;
}
