#include "probe/presence.h"

/* The next calls write over the return address of one that was left. */
static enum presence find_return_address(pid_t tid, uint64_t sp, const struct hit *start)
{
#ifdef ARCH_X86_64
	uint64_t word;

	if (runtime_read(tid, sp, &word, sizeof(word)))
		return word == start->return_address ? PRESENCE_ON_STACK : PRESENCE_GONE;
#else
	/* The function keeps it where it likes. */
	(void)tid, (void)sp, (void)start;
#endif
	return PRESENCE_UNKNOWN;
}

static enum presence find_in_task(const struct hit *start, struct task_layout layout)
{
	pid_t pid = (pid_t)start->pid;
	struct task_state before, after;

	if (!layout.read(&layout, pid, start->task_address, &before))
		return PRESENCE_UNKNOWN;
	/* The struct and the stack of one that has ended stay as they are, until the next gets
	 * them. */
	if (before.ended || before.id != start->task_id)
		return PRESENCE_GONE;

	uint64_t sp = before.stack_top + start->sp;
	enum presence presence =
		before.parked_sp > sp ? PRESENCE_GONE : find_return_address(pid, sp, start);

	/* Its stack may have moved meanwhile. */
	if (!layout.read(&layout, pid, start->task_address, &after) ||
	    after.stack_top != before.stack_top)
		return PRESENCE_UNKNOWN;
	return presence ?: PRESENCE_ON_STACK;
}

enum presence presence_of_call(struct attach_log *log, const struct hit *start)
{
	if (start->site.role != SITE_ENTRY)
		return PRESENCE_UNKNOWN;
	if (start->site.in_task)
		return find_in_task(start, attach_log_function(log, start->site.value).tasks);
	return find_return_address((pid_t)start->tid, start->sp, start);
}
