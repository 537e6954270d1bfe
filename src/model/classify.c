#include "model/classify.h"

#include "base/pattern.h"
#include "base/uring_operation.h"
#include "model/futex.h"
#include "model/kernel_stack.h"
#include "model/resource_words.h"
#include "model/task.h"
#include "model/user_stack.h"

enum {
	TASK_STOPPED_OR_TRACED = 0x4 | 0x8,
	TASK_FROZEN = 0x8000,
};

enum call_class {
	CALL_UNKNOWN,
	CALL_TRANSFER, /* the descriptor decides the kind */
	CALL_FUTEX,
	CALL_POLL,
	CALL_EPOLL,
	CALL_URING,
	CALL_FIXED, /* the call alone decides the kind */
};

struct call {
	enum call_class class;
	enum wait_kind kind;
	enum wait_operation operation;
	const char *names;
};

static const struct call calls[] = {
	{ CALL_FUTEX, KIND_CONDITION, OP_NONE, "futex*" },
	{ CALL_TRANSFER, KIND_OTHER, OP_READ, "read readv pread* splice tee" },
	{ CALL_TRANSFER, KIND_OTHER, OP_WRITE,
	  "write writev pwrite* sendfile* vmsplice copy_file_range" },
	{ CALL_TRANSFER, KIND_NETWORK, OP_READ, "recv*" },
	{ CALL_TRANSFER, KIND_NETWORK, OP_WRITE, "send*" },
	{ CALL_TRANSFER, KIND_DISK, OP_METADATA,
	  "open* creat close *stat statx *statat *statfs getdents* rename* unlink* link* symlink* "
	  "mkdir* rmdir *truncate fallocate *access* readlink* *chmod* *chown* *xattr" },
	{ CALL_POLL, KIND_POLL, OP_NONE, "poll ppoll* select pselect6*" },
	{ CALL_EPOLL, KIND_POLL, OP_NONE, "epoll_*wait*" },
	{ CALL_URING, KIND_POLL, OP_NONE, "io_uring_enter" },
	{ CALL_FIXED, KIND_DISK, OP_FSYNC, "fsync fdatasync sync syncfs msync sync_file_range*" },
	{ CALL_FIXED, KIND_DISK, OP_NONE, "io_submit readahead" },
	{ CALL_FIXED, KIND_DISK, OP_ASYNC, "io_*getevents*" },
	{ CALL_FIXED, KIND_NETWORK, OP_CONNECT, "connect" },
	{ CALL_FIXED, KIND_NETWORK, OP_ACCEPT, "accept accept4" },
	{ CALL_FIXED, KIND_SLEEP, OP_NONE, "nanosleep clock_nanosleep*" },
	{ CALL_FIXED, KIND_SLEEP, OP_SIGNAL, "pause rt_sigsuspend rt_sigtimedwait*" },
	{ CALL_FIXED, KIND_CHILD, OP_NONE, "wait4 waitid vfork clone clone3" },
	{ CALL_FIXED, KIND_LOCK, OP_FILE_LOCK, "flock fcntl*" },
	{ CALL_FIXED, KIND_LOCK, OP_SEMAPHORE, "semop semtimedop*" },
	{ CALL_FIXED, KIND_CHANNEL, OP_READ, "msgrcv mq_timedreceive*" },
	{ CALL_FIXED, KIND_CHANNEL, OP_WRITE, "msgsnd mq_timedsend*" },
	{ CALL_UNKNOWN, KIND_OTHER, OP_NONE, "*" },
};

/* One blocked event, with what is known of it. */
struct wait {
	const struct model *model;
	const struct capture_event *event;
	const struct capture_resource *resource;
	const struct call *call;
	uint32_t marks;
};

static bool touches_disk(const struct wait *wait)
{
	return wait->marks & KERNEL_DISK || wait->event->flags & EVENT_IO_WAIT;
}

static enum wait_kind kind_of_descriptor(const struct wait *wait, enum wait_kind otherwise)
{
	switch (wait->resource->type) {
	case RESOURCE_FILE:
		return KIND_DISK;
	case RESOURCE_TCP:
	case RESOURCE_UDP:
	case RESOURCE_UNIX:
		return KIND_NETWORK;
	case RESOURCE_PIPE:
		return KIND_PIPE;
	case RESOURCE_SPECIAL:
		return strcmp(wait->resource->name, "[eventfd]") == 0 ? KIND_CONDITION : KIND_POLL;
	default:
		if (touches_disk(wait))
			return KIND_DISK;
		if (wait->marks & KERNEL_PIPE)
			return KIND_PIPE;
		return wait->marks & KERNEL_NETWORK ? KIND_NETWORK : otherwise;
	}
}

/* A poll on one descriptor is a read or write with a time limit, as is one that a reply ends. */
static struct wait_class classify_poll(const struct wait *wait)
{
	const struct capture_event *event = wait->event;
	bool plain = wait->call->class == CALL_POLL;
	enum wait_kind kind = kind_of_descriptor(wait, KIND_POLL);

	if (plain && !event->operation && !event->resource)
		return (struct wait_class){ .kind = KIND_SLEEP,
					    .operation = event->flags & EVENT_TIMEOUT ? OP_NONE
										      : OP_SIGNAL };
	if ((kind != KIND_NETWORK && kind != KIND_PIPE) ||
	    !((plain && event->operation == 1) || wait->resource->flags & RESOURCE_OUTBOUND))
		return (struct wait_class){ .kind = KIND_POLL };
	if (wait->resource->flags & RESOURCE_LISTENING && wait->resource->type != RESOURCE_UDP)
		return (struct wait_class){ .kind = kind, .operation = OP_ACCEPT };
	return (struct wait_class){ .kind = kind,
				    .operation =
					    event->flags & EVENT_WRITING ? OP_WRITE : OP_READ };
}

static enum wait_operation uring_operation(const struct wait *wait)
{
	static const enum wait_operation operations[] = {
		[URING_NO_FILE_IO] = OP_NONE, [URING_READ] = OP_READ,
		[URING_WRITE] = OP_WRITE,     [URING_FSYNC] = OP_FSYNC,
		[URING_RESIZE] = OP_METADATA,
	};

	return operations[uring_file_operation(wait->event->operation)];
}

/*
 * A ring may hold requests of every sort, and the kernel counts the wait for any of them as iowait.
 * It is the disk's if the ring awaited nothing else, or if the disk ended it.
 */
static struct wait_class classify_uring(const struct wait *wait)
{
	const struct capture_event *event = wait->event;
	uint32_t waker_marks = wait->model->kernel[event->waker_kernel_stack].marks;
	bool has_file = wait->resource->type == RESOURCE_FILE;

	if (wait->marks & KERNEL_DISK && event->flags & EVENT_UNINTERRUPTIBLE)
		return (struct wait_class){ .kind = KIND_DISK, .operation = uring_operation(wait) };
	if (event->wake_source == WAKE_TIMER ||
	    !(event->flags & EVENT_URING_STORAGE || waker_marks & KERNEL_DISK ||
	      (has_file && waker_marks & KERNEL_IO_WORKER)))
		return (struct wait_class){ .kind = KIND_POLL, .label = "[io_uring]" };
	return (struct wait_class){ .kind = KIND_DISK, .operation = uring_operation(wait) };
}

/* An iou-wrk or iou-sqp thread. With no request in hand, it waits for one. */
static struct wait_class classify_io_worker(const struct wait *wait)
{
	enum wait_kind kind = kind_of_descriptor(
		wait, wait->event->flags & EVENT_UNINTERRUPTIBLE ? KIND_OTHER : KIND_POLL);

	return (struct wait_class){ .kind = kind,
				    .operation =
					    kind == KIND_POLL ? OP_NONE : uring_operation(wait) };
}

/* For restart_syscall, and for waits outside any call. */
static enum wait_kind kind_of_marks(const struct wait *wait)
{
	if (wait->marks & KERNEL_FUTEX)
		return KIND_CONDITION;
	if (wait->marks & KERNEL_SLEEP)
		return KIND_SLEEP;
	return wait->marks & KERNEL_POLL ? KIND_POLL : kind_of_descriptor(wait, KIND_OTHER);
}

static struct wait_class classify_call(const struct wait *wait)
{
	const struct call *call = wait->call;

	switch (call->class) {
	case CALL_FUTEX:
		return classify_futex(wait->model, wait->event);
	case CALL_POLL:
	case CALL_EPOLL:
		return classify_poll(wait);
	case CALL_URING:
		return classify_uring(wait);
	case CALL_TRANSFER:
		return (struct wait_class){ .kind = kind_of_descriptor(wait, call->kind),
					    .operation = call->operation };
	case CALL_FIXED:
		return (struct wait_class){ .kind = call->kind, .operation = call->operation };
	default:
		return (struct wait_class){ .kind = kind_of_marks(wait) };
	}
}

/* Programs build every sort of wait from these, so only the callers can say which it is. */
static bool is_building_block(const struct wait *wait, struct wait_class class)
{
	return wait->call->class == CALL_FUTEX || class.operation == OP_SEMAPHORE ||
	       class.kind == KIND_CONDITION || class.kind == KIND_POLL || class.kind == KIND_SLEEP;
}

const struct preset_rule *kind_rule(const struct model *model, const struct capture_event *event)
{
	const struct capture_resource *futex = &model->capture->resources.items[event->resource];
	const struct preset_rule *named =
		futex->type == RESOURCE_FUTEX ? rules_match(&model->rules, RULE_FUTEX, futex->name)
					      : NULL;

	return named ?: model->user[event->user_stack].kind;
}

static bool waits_for_kernel_lock(const struct wait *wait)
{
	return wait->marks & KERNEL_LOCK ||
	       (wait->marks & KERNEL_LOCK_WRAPPER && wait->event->flags & EVENT_UNINTERRUPTIBLE &&
		!touches_disk(wait));
}

static struct wait_class classify_wait(const struct wait *wait)
{
	const struct capture_event *event = wait->event;

	if (event->flags & EVENT_FROZEN || wait->marks & KERNEL_FROZEN ||
	    event->task_state & TASK_FROZEN)
		return (struct wait_class){ .kind = KIND_FROZEN,
					    .label = wait->resource->type == RESOURCE_CGROUP
							     ? NULL
							     : "the freezer" };
	if (wait->marks & KERNEL_STOPPED || event->task_state & TASK_STOPPED_OR_TRACED)
		return (struct wait_class){ KIND_OTHER, OP_STOPPED, "stopped" };
	if (wait->marks & KERNEL_RECLAIM)
		return (struct wait_class){ KIND_FAULT, OP_RECLAIM, "free memory" };
	if (waits_for_kernel_lock(wait))
		return (struct wait_class){ .kind = KIND_LOCK, .operation = OP_KERNEL_LOCK };
	if (event->flags & EVENT_IO_WORKER && !(wait->marks & KERNEL_FAULT))
		return classify_io_worker(wait);
	if (wait->marks & KERNEL_FAULT || (!event->call && wait->resource->type == RESOURCE_FILE))
		return (struct wait_class){ .kind = KIND_FAULT };

	/* The recorder gives a sleep the file whose lock was refused just before. */
	if (wait->call->kind == KIND_SLEEP && wait->resource->type == RESOURCE_FILE)
		return (struct wait_class){ .kind = KIND_LOCK, .operation = OP_FILE_LOCK };

	struct wait_class class = classify_call(wait);
	const struct preset_rule *rule = kind_rule(wait->model, event);

	if (!rule || !is_building_block(wait, class))
		return class;
	return (struct wait_class){ rule->kind, rule->operation, rule->label };
}

static const struct call *find_call(const char *name)
{
	const struct call *call = calls;

	while (!pattern_list_matches(call->names, name))
		call++;
	return call;
}

void classify_events(struct model *model)
{
	static const enum wait_kind of_state[STATE_COUNT] = {
		[STATE_RUNNING] = KIND_CPU,
		[STATE_RUNNABLE] = KIND_RUNQUEUE,
		[STATE_THROTTLED] = KIND_THROTTLED,
		[STATE_BLOCKED] = KIND_OTHER,
	};
	const struct capture *capture = model->capture;
	_cleanup_free_ struct call *known = xcalloc(capture->calls.count, sizeof(*known));
	_cleanup_(resource_namer_deinit) struct resource_namer namer = { .model = model };
	_cleanup_(task_classifier_deinit) struct task_classifier tasks = { .model = model };

	for (size_t id = 0; id < capture->calls.count; id++)
		known[id] = *find_call(capture->calls.items[id].name);
	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		struct wait_class class = { .kind = of_state[event->state] };

		if (event->flags & EVENT_TASK)
			class = classify_task(&tasks, id);
		else if (event->state == STATE_BLOCKED)
			class = classify_wait(&(struct wait){
				.model = model,
				.event = event,
				.resource = &capture->resources.items[event->resource],
				.call = &known[event->call],
				.marks = model->kernel[event->kernel_stack].marks,
			});
		model->events[id].kind = class.kind;
		model->events[id].operation = class.operation;
		model->events[id].resource = resource_words(&namer, id, class.label);
	}
}
