#include "model/futex.h"

#include <linux/futex.h>

#include "base/pattern.h"
#include "model/kernel_stack.h"
#include "model/user_stack.h"

enum {
	FUTEX_LOCK_PI_V2 = 13, /* FUTEX_LOCK_PI2, which older headers lack */
};

static const struct wait_class lock = { .kind = KIND_LOCK };
static const struct wait_class condition = { .kind = KIND_CONDITION };
static const struct wait_class join = { .kind = KIND_CHILD, .operation = OP_JOIN };
static const struct wait_class semaphore = { .kind = KIND_LOCK, .operation = OP_SEMAPHORE };

/* glibc's join waits on a shared word, which the kernel wakes as the thread exits. */
static bool is_glibc_join(const struct model *model, const struct capture_event *event)
{
	const struct capture *capture = model->capture;

	if (model->kernel[event->waker_kernel_stack].marks & KERNEL_EXIT)
		return true;
	if (!(capture->resources.items[event->resource].flags & RESOURCE_SHARED))
		return false;
	return (event->flags & EVENT_CLIPPED_END && event->holder) ||
	       (event->waker && !event->waker_kernel_stack &&
		capture->threads.items[event->waker].end_ns < capture->info.window_ns);
}

/*
 * Stripped glibc reaches the waits of pthread_join, sem_wait and pthread_mutex_timedlock by tail
 * calls, which leave no name in the stack. Its condition variables always leave theirs.
 */
static struct wait_class in_shared_libc(const struct model *model,
					const struct capture_event *event)
{
	if (event->operation == FUTEX_WAIT)
		return lock;
	if (is_glibc_join(model, event))
		return join;
	if (event->flags & EVENT_TIMEOUT)
		return (struct wait_class){ .kind = KIND_LOCK, .operation = OP_TIMED_LOCK };
	return event->holder ? lock : semaphore;
}

/* In a stripped static program, any nameless code may be the C library's. */
static bool may_be_libc(const struct capture_frame *leaf)
{
	if (frame_is_libc(leaf))
		return strcmp(leaf->name, "syscall") != 0;
	return leaf->kind == FRAME_NATIVE &&
	       (!frame_is_named(leaf) ||
		pattern_list_matches("sccp __syscall_cp* __wait __lock __lockfile", leaf->name));
}

struct wait_class classify_futex(const struct model *model, const struct capture_event *event)
{
	const struct capture_frame *leaf = stack_leaf(model->capture, event->user_stack);

	if (event->operation == FUTEX_LOCK_PI || event->operation == FUTEX_LOCK_PI_V2)
		return lock;
	if (!may_be_libc(leaf) || event->flags & EVENT_FUTEX_WAITER)
		return condition;
	if (event->flags & EVENT_FUTEX_DRAINED)
		return semaphore;
	if (event->flags & EVENT_FUTEX_OWNED)
		return lock;
	/* None of musl's locks waits for a 2 by way of these. That is a thread that can be joined.
	 */
	if (pattern_list_matches("sccp __syscall_cp_*", leaf->name))
		return event->flags & EVENT_FUTEX_TWO ? join : condition;
	if (event->flags & EVENT_FUTEX_TWO)
		return lock;
	if (frame_is_libc(leaf))
		return in_shared_libc(model, event);
	if (event->operation == FUTEX_WAIT_BITSET && is_glibc_join(model, event))
		return join;
	return event->holder ? lock : condition;
}
