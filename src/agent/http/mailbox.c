#include "agent/http/board.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/lock.h"
#include "base/units.h"

void order_destroy(struct order *order)
{
	for (enum service_label label = 0; label < LABEL_COUNT; label++)
		free(order->labels[label]);
	free(order->profile.bytes);
	error_destroy(order->error);
	free(order);
}

struct error *board_init(struct board *board)
{
	*board = (struct board){
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	return board->bell < 0 ? error_from_errno("cannot make an eventfd") : NULL;
}

void board_deinit(struct board *board)
{
	free(board->metrics);
	vec_deinit(&board->orders);
	closep(&board->bell);
}

void board_post_metrics(struct board *board, char *text)
{
	HOLD(&board->mutex);

	free(board->metrics);
	board->metrics = text;
}

void board_write_metrics(struct board *board, FILE *out)
{
	HOLD(&board->mutex);

	fputs(board->metrics ?: "", out);
}

bool board_place(struct board *board, struct order *order, uint64_t duration_ns)
{
	HOLD(&board->mutex);

	if (board->orders.count == MAX_ORDERS)
		return false;
	order->start_ns = clock_ns(CLOCK_MONOTONIC);
	order->end_ns = order->start_ns + duration_ns;
	vec_push(&board->orders, order);
	return true;
}

bool board_has_end_within(struct board *board, uint64_t after_ns, uint64_t until_ns)
{
	HOLD(&board->mutex);

	vec_for_each(order, &board->orders)
		if ((*order)->end_ns > after_ns && (*order)->end_ns <= until_ns)
			return true;
	return false;
}

uint64_t board_earliest_start_ns(struct board *board)
{
	uint64_t earliest_ns = UINT64_MAX;
	HOLD(&board->mutex);

	vec_for_each(order, &board->orders)
		if (!(*order)->filled)
			earliest_ns = MIN(earliest_ns, (*order)->start_ns);
	return earliest_ns;
}

struct order *board_next_due(struct board *board, uint64_t until_ns)
{
	HOLD(&board->mutex);

	vec_for_each(order, &board->orders) {
		if (!(*order)->taken && (*order)->end_ns <= until_ns) {
			(*order)->taken = true;
			return *order;
		}
	}
	return NULL;
}

void board_mark_filled(struct board *board, struct order *order)
{
	HOLD(&board->mutex);

	order->filled = true;
	eventfd_write(board->bell, 1);
}

struct order *board_withdraw(struct board *board, bool (*is_abandoned)(const struct order *))
{
	HOLD(&board->mutex);

	vec_for_each(place, &board->orders) {
		struct order *order = *place;

		if (!order->taken && is_abandoned(order)) {
			*place = board->orders.items[--board->orders.count];
			return order;
		}
	}
	return NULL;
}

struct order *board_collect(struct board *board, bool any)
{
	HOLD(&board->mutex);

	vec_for_each(place, &board->orders) {
		struct order *order = *place;

		if (any || order->filled) {
			*place = board->orders.items[--board->orders.count];
			return order;
		}
	}
	return NULL;
}
