#include "agent/http/mailbox.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/lock.h"
#include "base/units.h"

void profile_request_destroy(struct profile_request *request)
{
	for (enum service_label label = 0; label < LABEL_COUNT; label++)
		free(request->labels[label]);
	free(request->profile.bytes);
	error_destroy(request->error);
	free(request);
}

struct error *mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	return mailbox->done_fd < 0 ? error_from_errno("cannot make an eventfd") : NULL;
}

void mailbox_deinit(struct mailbox *mailbox)
{
	free(mailbox->metrics);
	vec_deinit(&mailbox->requests);
	closep(&mailbox->done_fd);
}

void mailbox_post_metrics(struct mailbox *mailbox, char *text)
{
	HOLD(&mailbox->mutex);

	free(mailbox->metrics);
	mailbox->metrics = text;
}

void mailbox_write_metrics(struct mailbox *mailbox, FILE *out)
{
	HOLD(&mailbox->mutex);

	fputs(mailbox->metrics ?: "", out);
}

bool mailbox_submit(struct mailbox *mailbox, struct profile_request *request, uint64_t duration_ns)
{
	HOLD(&mailbox->mutex);

	if (mailbox->requests.count == MAX_PROFILE_REQUESTS)
		return false;
	request->start_ns = clock_ns(CLOCK_MONOTONIC);
	request->end_ns = request->start_ns + duration_ns;
	vec_push(&mailbox->requests, request);
	return true;
}

uint64_t mailbox_next_end_ns(struct mailbox *mailbox, uint64_t after_ns)
{
	uint64_t next_ns = UINT64_MAX;
	HOLD(&mailbox->mutex);

	vec_for_each(request, &mailbox->requests)
		if ((*request)->end_ns > after_ns)
			next_ns = MIN(next_ns, (*request)->end_ns);
	return next_ns;
}

uint64_t mailbox_earliest_start_ns(struct mailbox *mailbox)
{
	uint64_t earliest_ns = UINT64_MAX;
	HOLD(&mailbox->mutex);

	vec_for_each(request, &mailbox->requests)
		if (!(*request)->done)
			earliest_ns = MIN(earliest_ns, (*request)->start_ns);
	return earliest_ns;
}

struct profile_request *mailbox_next_due(struct mailbox *mailbox, uint64_t until_ns)
{
	HOLD(&mailbox->mutex);

	vec_for_each(request, &mailbox->requests) {
		if (!(*request)->taken && (*request)->end_ns <= until_ns) {
			(*request)->taken = true;
			return *request;
		}
	}
	return NULL;
}

void mailbox_mark_done(struct mailbox *mailbox, struct profile_request *request)
{
	HOLD(&mailbox->mutex);

	request->done = true;
	eventfd_write(mailbox->done_fd, 1);
}

struct profile_request *mailbox_withdraw(struct mailbox *mailbox,
					 bool (*is_wanted)(const struct profile_request *))
{
	HOLD(&mailbox->mutex);

	vec_for_each(place, &mailbox->requests) {
		struct profile_request *request = *place;

		if (!is_wanted || is_wanted(request)) {
			*place = mailbox->requests.items[--mailbox->requests.count];
			return request;
		}
	}
	return NULL;
}
