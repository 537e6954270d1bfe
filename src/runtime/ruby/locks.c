/* This follows thread_pthread.c and thread_sync.c. */
#include "runtime/ruby/locks.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "base/pattern.h"

enum {
	STATUS_BITS = 3,
	STATUS_RUNNABLE = 0,
	STATUS_STOPPED_FOREVER = 2,
	MUTEX_DATA = 32,
};

/* The methods in which a thread sleeps until another wakes it. */
#define AWAITING_METHODS \
	".sleep .wait .pop .shift .deq .push .enq .<< .join .value .stop .take .receive"

/* 0 unless it is a thread of the same VM as `own`, and still there. */
static uint32_t tid_of(const struct ruby_version *version, pid_t pid, uint64_t own, uint64_t thread)
{
	if (runtime_read_word(pid, thread + RUBY_THREAD_VM) !=
	    runtime_read_word(pid, own + RUBY_THREAD_VM))
		return 0;
	if (version->thread_native)
		thread = runtime_read_word(pid, thread + version->thread_native);
	return runtime_read_word(pid, thread + version->native_tid);
}

/* Each fiber has its context within it, as the waiter's shows. */
static uint64_t mutex_owner(const struct ruby_version *version, pid_t pid, const __u64 *facts)
{
	uint64_t mutex = runtime_read_word(pid, facts[RUBY_FACT_MUTEX] + MUTEX_DATA);
	uint64_t fiber = runtime_read_word(pid, mutex), own = facts[RUBY_FACT_CONTEXT];

	if (!fiber || version->mutex_has_thread)
		return fiber ? runtime_read_word(pid, mutex + 8) : 0;
	return runtime_read_word(pid, fiber + own -
					      runtime_read_word(pid, own + RUBY_CONTEXT_FIBER) +
					      RUBY_CONTEXT_THREAD);
}

/* A thread has one condition variable for sleeping and for the GVL. Only a sleep can be unblocked.
 */
static bool awaits_gvl(const struct ruby_version *version, const struct stack_record *record,
		       const __u64 *facts, const struct frame *innermost)
{
	static const uint8_t arguments[] = ARCH_SYSCALL_ARG_REGS;
	uint64_t address = record->regs[arguments[0]],
		 in_ractor = address - facts[RUBY_FACT_RACTOR];
	uint64_t condition = facts[RUBY_FACT_NATIVE] + version->native_condition;
	uint32_t status = facts[RUBY_FACT_STATUS] & STATUS_BITS;

	if (ARCH_SYSCALL(record->regs) != SYS_futex)
		return false;
	/* The GVL's own mutex, and where a thread that yields waits for another to take it. */
	if (in_ractor >= version->ractor_gvl && in_ractor < version->ractor_running)
		return true;
	if (facts[RUBY_FACT_UNBLOCK] || address - condition >= sizeof(pthread_cond_t))
		return false;
	if (!version->wakes_with_gvl)
		return true;
	/* Whoever woke it from such a sleep has undone the signs of that. */
	return status != STATUS_STOPPED_FOREVER &&
	       !(status == STATUS_RUNNABLE && innermost &&
		 pattern_list_matches(AWAITING_METHODS, innermost->name));
}

void ruby_find_lock(const struct ruby_version *version, const struct runtime_sample *sample,
		    const struct chain_context *context, const struct frame *innermost,
		    struct runtime_facts *facts)
{
	const __u64 *seen = context->facts;
	pid_t tid = (pid_t)sample->record->header.thread.tid;
	uint64_t thread = seen[RUBY_FACT_THREAD], holder = 0;
	int call = ARCH_SYSCALL(sample->record->regs);

	/* Before 3.3, one of the sleeping threads polls for signals meanwhile. */
	if (!thread || (call != SYS_futex && call != SYS_ppoll))
		return;
	if (awaits_gvl(version, sample->record, seen, innermost) &&
	    !(version->wakes_with_gvl && seen[RUBY_FACT_MUTEX])) {
		facts->lock_name = "GVL";
		facts->lock_address = seen[RUBY_FACT_RACTOR];
		holder = runtime_read_word(tid, seen[RUBY_FACT_RUNNING] + RUBY_CONTEXT_THREAD);
	} else if (seen[RUBY_FACT_MUTEX]) {
		facts->lock_name = "Mutex";
		facts->lock_address = seen[RUBY_FACT_MUTEX];
		/* Once the wait has ended, the holder is the thread that ended it. */
		holder = sample->asleep ? mutex_owner(version, tid, seen) : 0;
	}
	facts->lock_awaited = facts->lock_name;
	facts->lock_holder = holder ? tid_of(version, tid, thread, holder) : 0;
}
