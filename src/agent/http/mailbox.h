/* Where the HTTP thread meets the others: the latest metrics, and the profiles on order. */
#pragma once

#include <pthread.h>

#include "agent/excerpt.h"
#include "agent/metrics/service.h"

enum {
	MAX_ORDERS = 16
};

/* A request for the profile of some coming seconds. */
struct order {
	uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
	struct excerpt_options options;
	bool show_idle;
	char *labels[LABEL_COUNT]; /* what a service must have, or NULL */
	void *request;             /* the HTTP thread's own */

	bool taken; /* by the thread that fills it */
	bool filled;
	struct excerpt profile;
	struct error *error;
};

void order_destroy(struct order *order);
DEFINE_CLEANUP(struct order *, order_destroy)

struct board {
	pthread_mutex_t mutex;
	char *metrics;
	VEC(struct order *) orders;
	int bell; /* an eventfd, which rings when an order is filled */
};

struct error *board_init(struct board *board);
void board_deinit(struct board *board);

/* Takes the text over. */
void board_post_metrics(struct board *board, char *text);
void board_write_metrics(struct board *board, FILE *out);

/* Starts the order's time now, and takes it over; or returns false if there are too many. */
bool board_place(struct board *board, struct order *order, uint64_t duration_ns);
/* Whether an order ends after after_ns, and by until_ns. */
bool board_has_end_within(struct board *board, uint64_t after_ns, uint64_t until_ns);
/* The earliest instant that an order needs, or UINT64_MAX. */
uint64_t board_earliest_start_ns(struct board *board);
/* An unfilled order that ends by then, or NULL. The caller alone may write to it. */
struct order *board_next_due(struct board *board, uint64_t until_ns);
void board_mark_filled(struct board *board, struct order *order);
/* Gives the caller an abandoned order that nobody has begun to fill; or NULL. */
struct order *board_withdraw(struct board *board, bool (*is_abandoned)(const struct order *));
/* Gives a filled order, or with `any` whichever there is, to the caller; or NULL. */
struct order *board_collect(struct board *board, bool any);
