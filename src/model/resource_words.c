#include "model/resource_words.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/units.h"
#include "model/kernel_stack.h"

/* All that the words depend on. It has no padding, as its bytes are a key. */
struct question {
	const char *label;
	uint32_t resource, thread, lock_caller, call;
	uint32_t kind, operation;
};

static char *socket_words(const struct capture_resource *socket)
{
	const char *name = socket->name, *detail = socket->detail;

	if (socket->flags & RESOURCE_LISTENING)
		return xasprintf("listener %s", name);
	if (socket->type != RESOURCE_UNIX)
		return socket->flags & RESOURCE_ACCEPTED
			       ? xasprintf("clients of %s", detail)
			       : xasprintf("%s%s", socket->type == RESOURCE_UDP ? "udp " : "",
					   name);
	if (socket->flags & RESOURCE_ACCEPTED && *name)
		return xasprintf("clients of %s", name);
	if (!socket->peer_pid)
		return xasprintf("unix socket%s%s", *name ? " " : "", name);
	return xasprintf("unix socket %s%sto %s%s(pid %u)", name, *name ? " " : "", detail,
			 *detail ? " " : "", socket->peer_pid);
}

static char *cgroup_words(const struct capture_resource *cgroup)
{
	_cleanup_free_ char *container =
		*cgroup->detail ? xasprintf(" of container %s", cgroup->detail) : xstrdup("");

	if (!cgroup->quota_ns || !cgroup->period_ns)
		return xasprintf("cgroup %s%s", cgroup->name, container);
	return xasprintf("cgroup %s%s, quota %s per %s (%.3g%% of a CPU)", cgroup->name, container,
			 format_duration(cgroup->quota_ns).text,
			 format_duration(cgroup->period_ns).text,
			 100.0 * (double)cgroup->quota_ns / (double)cgroup->period_ns);
}

static char *kernel_lock_words(const char *caller, const struct capture_resource *resource)
{
	const char *name = kernel_lock_name(caller);

	if (!name)
		return xasprintf("kernel lock in %s", caller);
	if (*resource->name && strcmp(name, "mmap lock") != 0 &&
	    strcmp(name, "memory area lock") != 0)
		return xasprintf("%s of %s", name, resource->name);
	return xstrdup(name);
}

static char *thread_words(const struct capture *capture, const struct question *question)
{
	const struct capture_thread *thread = &capture->threads.items[question->thread];
	const struct capture_process *process = capture_thread_process(capture, question->thread);

	if (question->operation == OP_JOIN)
		return xasprintf("thread %s (tid %u)", thread->comm, thread->tid);
	return xasprintf("%s%s (pid %u)", question->kind == KIND_RUNQUEUE ? "CPU taken by " : "",
			 process->comm, process->pid);
}

/* glibc's condition variables and rwlocks each wait on two words of one 8-byte unit. */
static char *futex_words(const struct capture_resource *futex, enum wait_kind kind,
			 enum wait_operation operation)
{
	const char *plus = futex->flags & RESOURCE_NAMED ? strrchr(futex->name, '+') : NULL;

	/* In musl's mutex the word comes second. */
	if (kind == KIND_LOCK && operation == OP_NONE && plus && !strcmp(plus, "+0x4"))
		return xstrndup(futex->name, plus - futex->name);
	if ((kind != KIND_CONDITION && operation != OP_RWLOCK) ||
	    (futex->flags & RESOURCE_NAMED && !plus))
		return xstrdup(futex->name);
	if (!plus)
		return xasprintf("%#" PRIx64, futex->address & ~UINT64_C(7));

	uint64_t offset = strtoull(plus + 1, NULL, 16) & ~UINT64_C(7);
	int length = (int)(plus - futex->name);

	if (offset < (operation == OP_RWLOCK ? 2 * sizeof(uint64_t) : sizeof(pthread_cond_t)))
		return xstrndup(futex->name, length);
	return xasprintf("%.*s+%#" PRIx64, length, futex->name, offset);
}

static char *answer(const struct capture *capture, const struct question *question)
{
	const struct capture_resource *resource = &capture->resources.items[question->resource];

	if (question->label)
		return xstrdup(question->label);
	if (question->operation == OP_KERNEL_LOCK)
		return kernel_lock_words(capture->frames.items[question->lock_caller].name,
					 resource);
	if (question->thread)
		return thread_words(capture, question);
	if (question->operation == OP_JOIN)
		return xstrdup("a thread");
	switch (resource->type) {
	case RESOURCE_TCP:
	case RESOURCE_UDP:
	case RESOURCE_UNIX:
		return socket_words(resource);
	case RESOURCE_FUTEX:
		return futex_words(resource, question->kind, question->operation);
	case RESOURCE_CGROUP:
		return cgroup_words(resource);
	default:
		return xstrdup(*resource->name ? resource->name
					       : capture->calls.items[question->call].name);
	}
}

static struct question ask(const struct model *model, uint32_t id, const char *label)
{
	const struct capture_event *event = &model->capture->events.items[id];
	const struct event_class *class = &model->events[id];
	struct question question = { .label = label,
				     .kind = class->kind,
				     .operation = class->operation };

	if (label || class->kind == KIND_CPU || class->kind == KIND_SLEEP)
		return question;
	question.resource = event->resource;
	if (class->operation == OP_KERNEL_LOCK)
		question.lock_caller = model->kernel[event->kernel_stack].lock_caller;
	if (class->kind == KIND_OTHER)
		question.call = event->call;
	if (class->kind == KIND_RUNQUEUE)
		question.thread = event->holder;
	/* A signal may end the wait too, and its sender is no child. */
	if (class->kind == KIND_CHILD)
		question.thread = event->wake_source == WAKE_THREAD &&
						  (!event->waker_kernel_stack ||
						   model->kernel[event->waker_kernel_stack].marks &
							   KERNEL_EXIT)
					  ? event->waker
					  : model_holder(model, event);
	return question;
}

/* A socketpair's peer shows only when it wakes the waiter. Other waits on that socket borrow it. */
static uint32_t with_peer(struct resource_namer *namer, uint32_t id)
{
	const struct capture *capture = namer->model->capture;
	const struct capture_resource *rows = capture->resources.items;

	if (rows[id].type != RESOURCE_UNIX || rows[id].peer_pid || !rows[id].address)
		return id;
	for (uint32_t other = 1; !namer->knows_sockets && other < capture->resources.count; other++)
		if (rows[other].type == RESOURCE_UNIX && rows[other].peer_pid)
			map_insert(&namer->sockets, rows[other].address)->value = other;
	namer->knows_sockets = true;
	return map_value(&namer->sockets, rows[id].address) ?: id;
}

uint32_t resource_words(struct resource_namer *namer, uint32_t event, const char *label)
{
	struct question question = ask(namer->model, event, label);

	question.resource = with_peer(namer, question.resource);

	uint32_t number = intern_bytes(&namer->questions, &question, sizeof(question));

	if (number > namer->answers.count) {
		_cleanup_free_ char *words = answer(namer->model->shown, &question);

		vec_push(&namer->answers, *words ? intern_text(&namer->model->words, words) : 0);
	}
	return namer->answers.items[number - 1];
}

void resource_namer_deinit(struct resource_namer *namer)
{
	intern_deinit(&namer->questions);
	vec_deinit(&namer->answers);
	map_deinit(&namer->sockets);
}
