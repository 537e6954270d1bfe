/* The values are from glibc's nptl/lowlevellock.c, and from musl's src/thread and src/stdio. */
#include "record/futex_word.h"

#include <linux/futex.h>

#include "capture/rows.h"
#include "record/stack_record.h"
#include "trace/wait_calls.h"

enum {
	MAX_TID = 1 << 22,
	MUSL_FILE_WAITERS = 0x40000000,
	/* The waiter is a local of pthread_cond_timedwait, two small frames above the call. */
	MAX_WAITER_DISTANCE = 512,
};

uint16_t futex_word_flags(const struct stack_record *record)
{
	uint64_t address = call_argument(record->regs, 1);
	uint32_t expected = call_argument(record->regs, 3);
	/* A mutex of glibc may be as near, but its word comes first, and so is aligned. */
	bool is_waiter =
		address - record->regs[ARCH_REG_SP] < MAX_WAITER_DISTANCE && address % 8 == 4;

	if ((call_argument(record->regs, 2) & FUTEX_CMD_MASK) != FUTEX_WAIT)
		return 0;
	if (expected == 2)
		return is_waiter ? EVENT_FUTEX_WAITER : EVENT_FUTEX_TWO;
	/* The former until musl 1.2.3. */
	if (expected == UINT32_MAX || expected == FUTEX_WAITERS)
		return EVENT_FUTEX_DRAINED;
	if (expected - FUTEX_WAITERS <= MAX_TID || expected - MUSL_FILE_WAITERS - 1 < MAX_TID)
		return EVENT_FUTEX_OWNED;
	return 0;
}
