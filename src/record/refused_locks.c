#include "record/refused_locks.h"

#include "base/units.h"
#include "host/proc.h"

/* Reading /proc/locks stops all file locking for a moment, so it is done seldom. */
#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
#define FOUND_INTERVAL_NS (2 * NS_PER_S)

static uint32_t thread_of_process(struct window *window, uint32_t pid, uint64_t time_ns)
{
	map_for_each(entry, &window->threads) {
		const struct window_thread *thread = entry->pointer;

		if (thread->identity.tid == pid)
			return thread->id;
	}

	_cleanup_free_ char *comm = proc_read_comm((pid_t)pid);
	struct identity holder = {
		.key = pid, .process_key = pid, .tid = pid, .pid = pid, .role = ROLE_UNTRACED
	};

	snprintf(holder.comm, sizeof(holder.comm), "%s", comm ?: "");
	memcpy(holder.process_comm, holder.comm, sizeof(holder.comm));
	return threads_mention(window, &holder, time_ns);
}

uint32_t refused_lock_holder(struct window *window, const struct stack_record *record)
{
	uint64_t now_ns = record->header.time_ns, inode = record->file.inode;
	uint32_t known = map_value(&window->lock_holders, inode);

	if (now_ns < window->locks_read_ns + (known ? FOUND_INTERVAL_NS : LOOK_INTERVAL_NS))
		return known;
	window->locks_read_ns = now_ns;

	_cleanup_free_ char *locks = proc_read_file_locks();
	long pid = proc_file_lock_writer(locks, record->header.thread.pid, inode);

	if (!pid)
		return known;
	known = thread_of_process(window, (uint32_t)pid, now_ns);
	map_insert(&window->lock_holders, inode)->value = known;
	return known;
}
