#include "diagnose/request_blocker.h"

#include "base/buckets.h"

#include "diagnose/blame.h"

enum {
	INSTANTS = 15,
	MAX_TRANSACTION_QUERIES = 1000,
};

static bool starts_with_any(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (strncasecmp(text, *words, strlen(*words)) == 0)
			return true;
	return false;
}

static const char *text_at(const struct capture *capture, size_t place)
{
	return request_text(capture, capture->request_order.items[place - 1]);
}

static bool ends_transaction(const char *text)
{
	static const char *const words[] = { "COMMIT", "ROLLBACK", "END", "ABORT", NULL };

	return starts_with_any(text, words) && strncasecmp(text, "ROLLBACK TO", 11) != 0;
}

/*
 * Without a BEGIN in sight, the queries before a running one may each have committed by itself.
 * A connection that holds a lock while it is idle, though, must be within a transaction.
 */
static void add_earlier(const struct capture *capture, size_t place, uint32_t waiting_label,
			struct blocker *blocker)
{
	static const char *const begins[] = { "BEGIN", "START TRANSACTION", NULL };
	static const char *const harmless[] = { "[prepare]", "SET ", "SHOW ", NULL };
	const uint32_t *order = capture->request_order.items;
	size_t first = place;
	bool begun = starts_with_any(text_at(capture, place), begins);

	while (!begun && first > 1 && place - first < MAX_TRANSACTION_QUERIES &&
	       request_row(capture, order[first - 2])->thread == blocker->thread &&
	       !request_row(capture, order[first - 2])->before_gap &&
	       !ends_transaction(text_at(capture, first - 1))) {
		begun = starts_with_any(text_at(capture, first - 1), begins);
		first -= !begun;
	}
	for (; (begun || blocker->idle) && first < place; first++) {
		if (starts_with_any(text_at(capture, first), harmless))
			continue;
		if (blocker->earlier_count < MAX_EARLIER_QUERIES)
			blocker->earlier[blocker->earlier_count++] = order[first - 1];
		/* A query like the one that waits is the likeliest to hold its lock. */
		else if (request_row(capture, order[first - 1])->label == waiting_label)
			blocker->earlier[MAX_EARLIER_QUERIES - 1] = order[first - 1];
	}
}

struct blocker blocker_find(const struct view *view, uint32_t wait)
{
	const struct capture *capture = view->capture;
	const struct capture_event *event = &capture->events.items[wait];
	enum wait_kind kind = view->model->events[wait].kind;
	_cleanup_tally_ struct tally votes = {};

	if ((kind != KIND_LOCK && kind != KIND_CONDITION && kind != KIND_DEADLOCK) ||
	    (event->flags & EVENT_TASK))
		return (struct blocker){};
	for (uint64_t i = 0; i < INSTANTS; i++) {
		uint64_t time_ns =
			event->start_ns + event->duration_ns / (2 * INSTANTS) * (2 * i + 1);
		uint32_t thread = blame_at(view, wait, time_ns).thread;
		size_t place = thread ? capture_request_place(capture, thread, time_ns) : 0;

		if (!place)
			continue;

		const struct capture_request *request =
			request_row(capture, capture->request_order.items[place - 1]);
		bool idle = time_ns >= request->start_ns + request->duration_ns;

		if (!idle || ((request->flags & REQUEST_QUERY) && !request->before_gap &&
			      !ends_transaction(text_at(capture, place))))
			tally_add(&votes, 2 * place + idle, 1);
	}
	if (!votes.best)
		return (struct blocker){};

	uint32_t id = capture->request_order.items[votes.best / 2 - 1];
	struct blocker blocker = { .thread = request_row(capture, id)->thread,
				   .request = id,
				   .idle = votes.best % 2 };

	/* A commit waits for the log, and not for what a query has locked. */
	if ((request_row(capture, id)->flags & REQUEST_QUERY) &&
	    !ends_transaction(request_text(capture, event->request)))
		add_earlier(capture, votes.best / 2, request_row(capture, event->request)->label,
			    &blocker);
	return blocker;
}

const char *request_text(const struct capture *capture, uint32_t id)
{
	const struct capture_request *request = request_row(capture, id);

	return capture->labels.items[request->literal ?: request->label].text;
}
