#include "probe/presence.h"

#include "host/memory.h"

enum {
	GO_STACK_TOP = 8, /* the offset in a task's struct */
	GO_WAITING = 4,
	GO_DEAD = 6,
	GO_SCANNED = 0x1000,
};

struct task {
	uint64_t stack_top, id, saved_sp;
	uint32_t status;
};

static bool read_whole(pid_t tid, uint64_t address, void *out, size_t size)
{
	return memory_read(tid, address, out, size) == size;
}

/* The next calls write over the return address of one that was left. */
static enum presence find_return_address(pid_t tid, uint64_t sp, const struct hit *start)
{
#ifdef ARCH_X86_64
	uint64_t word;

	if (read_whole(tid, sp, &word, sizeof(word)))
		return word == start->return_address ? PRESENCE_ON_STACK : PRESENCE_GONE;
#else
	/* The function keeps it where it likes. */
	(void)tid, (void)sp, (void)start;
#endif
	return PRESENCE_UNKNOWN;
}

static bool read_task(const struct hit *start, struct task_fields at, struct task *out)
{
	pid_t pid = (pid_t)start->pid;

	*out = (struct task){};
	if (at.id &&
	    (!read_whole(pid, start->task_address + at.status, &out->status, sizeof(out->status)) ||
	     !read_whole(pid, start->task_address + at.id, &out->id, sizeof(out->id)) ||
	     !read_whole(pid, start->task_address + at.saved_sp, &out->saved_sp,
			 sizeof(out->saved_sp))))
		return false;
	out->status &= ~GO_SCANNED;
	return read_whole(pid, start->task_address + GO_STACK_TOP, &out->stack_top,
			  sizeof(out->stack_top));
}

static enum presence find_in_task(const struct hit *start, struct task_fields fields)
{
	struct task before, after;

	if (!read_task(start, fields, &before))
		return PRESENCE_UNKNOWN;
	/* The struct and the stack of one that has ended stay as they are, until the next gets
	 * them. */
	if (before.status == GO_DEAD || before.id != start->task_id)
		return PRESENCE_GONE;

	uint64_t sp = before.stack_top + start->sp;
	enum presence presence = before.status == GO_WAITING && before.saved_sp > sp
					 ? PRESENCE_GONE
					 : find_return_address((pid_t)start->pid, sp, start);

	/* Its stack may have moved meanwhile. */
	if (!read_task(start, fields, &after) || after.stack_top != before.stack_top)
		return PRESENCE_UNKNOWN;
	return presence ?: PRESENCE_ON_STACK;
}

enum presence presence_of_call(struct attach_log *log, const struct hit *start)
{
	if (start->site.role != SITE_ENTRY)
		return PRESENCE_UNKNOWN;
	if (start->site.in_task)
		return find_in_task(start, attach_log_function(log, start->site.value).task);
	return find_return_address((pid_t)start->tid, start->sp, start);
}
