#include "record/resources.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host/proc.h"
#include "record/stack_record.h"
#include "trace/wait_calls.h"

enum {
	NAME_SIZE = MAX_PATH_SIZE + sizeof(".../"),
	PIDFS_MAGIC = 0x50494446
};

/* A resource's row, with room for its text. */
struct draft {
	struct capture_resource row;
	char name[NAME_SIZE], detail[NAME_SIZE];
};

static uint32_t intern_draft(struct window *window, struct draft *draft)
{
	draft->row.name = draft->name;
	draft->row.detail = draft->detail;
	return capture_intern(window->writer, TABLE_RESOURCES, &draft->row);
}

/* Turns the components that the kernel side collected, last first, into a path. */
static void join_path(const char *components, size_t size, char path[NAME_SIZE])
{
	char *end = stpcpy(path, size ? "" : "/");

	while (size) {
		size_t start = size - 1;

		while (start && components[start - 1])
			start--;
		end = components[start] ? stpcpy(stpcpy(end, "/"), components + start)
					: stpcpy(end, "...");
		size = start;
	}
}

static void format_endpoint(char out[NAME_SIZE], int family, const uint8_t *address, uint16_t port)
{
	static const uint8_t mapped_ipv4[12] = { [10] = 0xff, [11] = 0xff };
	char text[INET6_ADDRSTRLEN];

	if (family == AF_INET6 && memcmp(address, mapped_ipv4, sizeof(mapped_ipv4)) == 0) {
		family = AF_INET;
		address += sizeof(mapped_ipv4);
	}
	inet_ntop(family, address, text, sizeof(text));
	snprintf(out, NAME_SIZE, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

char *resources_address_text(int family, const uint8_t *address, uint16_t port)
{
	char text[NAME_SIZE];

	format_endpoint(text, family, address, port);
	return xstrdup(text);
}

static void draft_inet(struct draft *draft, const struct file_facts *file)
{
	bool listens = file->socket_end == SOCKET_END_LISTENING;

	draft->row.type = file->socket_type == SOCK_STREAM ? RESOURCE_TCP : RESOURCE_UDP;
	format_endpoint(listens ? draft->name : draft->detail, file->family, file->local_address,
			file->local_port);
	if (!listens)
		format_endpoint(draft->name, file->family, file->peer_address, file->peer_port);
}

static const char *peer_name(struct window *window, uint32_t pid)
{
	struct map_entry *entry = map_insert(&window->peer_names, pid);

	if (!entry->pointer) {
		_cleanup_free_ char *comm = proc_read_comm((pid_t)pid);

		entry->pointer = arena_strdup(&window->text, comm ?: "");
	}
	return entry->pointer;
}

static void draft_unix(struct draft *draft, struct window *window,
		       const struct stack_record *record, uint32_t woken_by)
{
	const char *path = record_path(record);
	bool abstract = record->path_size && !path[0];

	draft->row.type = RESOURCE_UNIX;
	snprintf(draft->name, NAME_SIZE, "%s%.*s", abstract ? "@" : "",
		 record->path_size - abstract, path + abstract);
	if (record->file.socket_end == SOCKET_END_LISTENING)
		return;
	/* The kernel's idea of the peer is the process that listened, not the worker that answers.
	 */
	draft->row.peer_pid = woken_by ?: record->file.peer_pid;
	if (draft->row.peer_pid)
		snprintf(draft->detail, NAME_SIZE, "%s", peer_name(window, draft->row.peer_pid));
}

static void draft_socket(struct draft *draft, struct window *window,
			 const struct stack_record *record, uint32_t woken_by)
{
	static const uint8_t end_flags[] = {
		[SOCKET_END_LISTENING] = RESOURCE_LISTENING,
		[SOCKET_END_ACCEPTED] = RESOURCE_ACCEPTED,
		[SOCKET_END_OUTBOUND] = RESOURCE_OUTBOUND,
	};
	const struct file_facts *file = &record->file;

	draft->row.flags = end_flags[file->socket_end];
	if (file->family == AF_UNIX)
		draft_unix(draft, window, record, woken_by);
	else if (file->family == AF_INET || file->family == AF_INET6)
		draft_inet(draft, file);
	else if (file->family == AF_NETLINK)
		strcpy(draft->name, "netlink socket");
	else
		snprintf(draft->name, NAME_SIZE, "socket of family %u", file->family);
}

uint32_t resource_of_file(struct window *window, const struct stack_record *record,
			  uint32_t woken_by)
{
	const struct file_facts *file = &record->file;
	struct draft draft = { .row.address = file->inode };

	if (!file->mode && !file->inode)
		return 0;
	if (S_ISSOCK(file->mode)) {
		draft_socket(&draft, window, record, woken_by);
	} else if (file->filesystem == PIPEFS_MAGIC) {
		draft.row.type = RESOURCE_PIPE;
		snprintf(draft.name, NAME_SIZE, "pipe:[%llu]", file->inode);
	} else if (file->filesystem == ANON_INODE_FS_MAGIC || file->filesystem == PIDFS_MAGIC) {
		draft.row = (struct capture_resource){ .type = RESOURCE_SPECIAL };
		snprintf(draft.name, NAME_SIZE, "%.*s",
			 file->filesystem == PIDFS_MAGIC ? 7 : record->path_size,
			 file->filesystem == PIDFS_MAGIC ? "[pidfd]" : record_path(record));
	} else {
		draft.row.type = S_ISFIFO(file->mode)  ? RESOURCE_PIPE
				 : S_ISCHR(file->mode) ? RESOURCE_DEVICE
						       : RESOURCE_FILE;
		join_path(record_path(record), record->path_size, draft.name);
	}
	return intern_draft(window, &draft);
}

static void draft_futex(struct draft *draft, struct window *window,
			const struct window_thread *thread, const struct stack_record *record)
{
	uint64_t address = call_argument(record->regs, 1);
	_cleanup_free_ char *symbol =
		unwinder_name_data(window->unwinder, (pid_t)thread->identity.pid, address);

	draft->row = (struct capture_resource){
		.type = RESOURCE_FUTEX,
		.address = address,
		.process = thread->process->id,
		.flags =
			(symbol ? RESOURCE_NAMED : 0) |
			(call_argument(record->regs, 2) & FUTEX_PRIVATE_FLAG ? 0 : RESOURCE_SHARED),
	};
	if (symbol)
		snprintf(draft->name, NAME_SIZE, "%s", symbol);
	else
		snprintf(draft->name, NAME_SIZE, "0x%" PRIx64, address);
}

static void draft_child(struct draft *draft, const struct window_thread *thread, int pid)
{
	/* In a PID namespace deeper than ours, the number would name another process. */
	bool same_numbers = !thread->identity.nested;

	draft->row.type = RESOURCE_CHILD;
	if (pid > 0 && same_numbers) {
		draft->row.peer_pid = pid;
		snprintf(draft->name, NAME_SIZE, "pid %d", pid);
	} else {
		snprintf(draft->name, NAME_SIZE, "%s", pid > 0 ? "a child" : "any child");
	}
}

uint32_t resource_of_arguments(struct window *window, const struct window_thread *thread,
			       const struct stack_record *record)
{
	enum awaited awaited = wait_call(record_syscall(record))->awaited;
	int first = (int)call_argument(record->regs, 1);

	if (awaited == AWAITS_UNKNOWN)
		return 0;

	struct draft draft = { .row.type = RESOURCE_IPC };

	if (awaited == AWAITS_FUTEX)
		draft_futex(&draft, window, thread, record);
	else if (awaited == AWAITS_PID)
		draft_child(&draft, thread, first);
	else if (awaited == AWAITS_TYPED_ID)
		draft_child(&draft, thread,
			    first == P_PID ? (int)call_argument(record->regs, 2) : 0);
	else
		snprintf(draft.name, NAME_SIZE, "%s %d",
			 awaited == AWAITS_SEMAPHORES ? "semaphore set" : "message queue", first);
	return intern_draft(window, &draft);
}

static uint32_t intern_cgroup(struct window *window, struct draft *draft, const char *components,
			      size_t size)
{
	join_path(components, size, draft->name);

	const struct container *container = containers_find(window->containers, draft->name);
	_cleanup_free_ char *name = container ? container_full_name(container) : NULL;

	snprintf(draft->detail, NAME_SIZE, "%s", name ?: "");
	return intern_draft(window, draft);
}

uint32_t resource_of_freezer(struct window *window, const struct stack_record *record)
{
	struct draft draft = { .row.type = RESOURCE_CGROUP };

	/* The root cannot be frozen: then the whole machine was being suspended. */
	return record->path_size
		       ? intern_cgroup(window, &draft, record_path(record), record->path_size)
		       : 0;
}

uint32_t resource_of_quota(struct window *window, const struct stack_record *record)
{
	struct draft draft = {
		.row = { .type = RESOURCE_CGROUP,
			 .quota_ns = record->quota_ns,
			 .period_ns = record->period_ns },
	};

	if (!record->quota_ns)
		return 0;
	return intern_cgroup(window, &draft, record_cgroup(record), record->cgroup_size);
}
