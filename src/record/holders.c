#include "record/holders.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "host/memory.h"
#include "host/proc.h"
#include "record/stack_record.h"
#include "trace/wait_calls.h"

/* glibc's values. Its structs are in its headers, and have not changed since 2.25. */
enum {
	MUTEX_CONTENDED = 2,
	MUTEX_KIND_BITS = 0x3ff,
	MUTEX_ROBUST = 16,
	RWLOCK_WRITE_LOCKED = 3,
	RWLOCK_FUTEX_AWAITED = 3,
};

/* From musl's src/thread/pthread_mutex_trylock.c. */
enum {
	MUSL_TYPES_WITH_OWNER = 0x7, /* recursive, error-checking, robust */
	MUSL_TYPE_BITS = 0x8f,
};

typedef __typeof__(((pthread_mutex_t *)0)->__data) glibc_mutex;
typedef __typeof__(((pthread_rwlock_t *)0)->__data) glibc_rwlock;

static uint64_t join_key(uint32_t pid, uint64_t address)
{
	return hash_number(address) + pid;
}

void holders_init(struct holders *holders, const struct window *window)
{
	map_for_each(entry, &window->threads) {
		struct window_thread *thread = entry->pointer;
		const struct identity *who = &thread->identity;

		/* Only a thread that lives at the end can be named by an id that may be reused. */
		if (thread->period.end_ns < window->end_ns)
			continue;
		map_insert(&holders->by_inner_tid, map_pair(who->inner_namespace, who->inner_tid))
			->pointer = thread;
		map_insert(&holders->by_join_address, join_key(who->pid, thread->join_address))
			->pointer = thread;
	}
}

void holders_deinit(struct holders *holders)
{
	map_deinit(&holders->by_inner_tid);
	map_deinit(&holders->by_join_address);
	free(holders->file_locks);
}

static uint32_t mutex_owner(pid_t tid, uint64_t address, uint32_t expected)
{
	glibc_mutex mutex;

	if (memory_read(tid, address, &mutex, sizeof(mutex)) != sizeof(mutex) ||
	    (uint32_t)mutex.__lock != expected || !mutex.__nusers ||
	    (mutex.__kind & ~MUTEX_KIND_BITS))
		return 0;
	if (mutex.__kind & MUTEX_ROBUST)
		return expected & FUTEX_WAITERS ? expected & FUTEX_TID_MASK : 0;
	return expected == MUTEX_CONTENDED ? mutex.__owner : 0;
}

/* In musl's mutex the word follows the type, and only a plain one has no owner in it. */
static uint32_t musl_mutex_owner(pid_t tid, uint64_t address, uint32_t expected)
{
	struct {
		uint32_t type, lock, waiters;
	} mutex;

	if (address % 8 != sizeof(mutex.type) || !(expected & FUTEX_WAITERS) ||
	    memory_read(tid, address - sizeof(mutex.type), &mutex, sizeof(mutex)) !=
		    sizeof(mutex) ||
	    mutex.lock != expected || !mutex.waiters || !(mutex.type & MUSL_TYPES_WITH_OWNER) ||
	    (mutex.type & ~MUSL_TYPE_BITS))
		return 0;
	return expected & FUTEX_TID_MASK;
}

static uint32_t rwlock_writer(pid_t tid, uint64_t address, uint32_t expected)
{
	const size_t offsets[] = { offsetof(glibc_rwlock, __wrphase_futex),
				   offsetof(glibc_rwlock, __writers_futex) };
	glibc_rwlock lock;

	for (size_t i = 0; i < ARRAY_SIZE(offsets) && expected == RWLOCK_FUTEX_AWAITED; i++)
		if (memory_read(tid, address - offsets[i], &lock, sizeof(lock)) == sizeof(lock) &&
		    (lock.__readers & RWLOCK_WRITE_LOCKED) == RWLOCK_WRITE_LOCKED && !lock.__pad3 &&
		    !lock.__pad4 && lock.__cur_writer > 0)
			return lock.__cur_writer;
	return 0;
}

static const struct window_thread *futex_holder(const struct holders *holders,
						const struct stack_record *record)
{
	const struct identity *waiter = &record->header.thread;
	pid_t tid = (pid_t)waiter->tid;
	uint64_t address = call_argument(record->regs, 1);
	uint32_t operation = call_argument(record->regs, 2);
	uint32_t command = operation & FUTEX_CMD_MASK;
	uint32_t expected = call_argument(record->regs, 3);
	const struct window_thread *holder =
		map_pointer(&holders->by_join_address, join_key(waiter->pid, address));
	uint32_t owner = 0;

	if (holder)
		return holder;
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) {
		memory_read(tid, address, &owner, sizeof(owner));
		owner &= FUTEX_TID_MASK;
	} else if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
		owner = mutex_owner(tid, address, expected)
				?: musl_mutex_owner(tid, address, expected)
?: rwlock_writer(tid, address, expected);
	}
	holder = map_pointer(&holders->by_inner_tid, map_pair(waiter->inner_namespace, owner));
	if (holder && (operation & FUTEX_PRIVATE_FLAG) && holder->identity.pid != waiter->pid)
		return NULL;
	return holder;
}

static const struct window_thread *file_lock_holder(struct holders *holders,
						    const struct stack_record *record)
{
	if (!holders->file_locks)
		holders->file_locks = proc_read_file_locks();

	long pid = proc_file_lock_owner(holders->file_locks, record->header.thread.pid,
					record->file.inode);
	const struct window_thread *holder = NULL;

	/* The lock belongs to a process, so it names a thread only if there is just one. */
	map_for_each(entry, &holders->by_inner_tid) {
		const struct window_thread *thread = entry->pointer;

		if (thread->identity.pid != pid)
			continue;
		if (holder)
			return NULL;
		holder = thread;
	}
	return holder;
}

uint32_t holders_find(struct holders *holders, const struct stack_record *record)
{
	int call = record_syscall(record);
	const struct window_thread *holder = NULL;

	if (call == SYS_futex)
		holder = futex_holder(holders, record);
	else if (call == SYS_flock || call == SYS_fcntl)
		holder = file_lock_holder(holders, record);
	return holder ? holder->id : 0;
}
