/* Where a group of requests' time went, as text. */
#pragma once

#include "diagnose/requests/services.h"
#include "render/text/page.h"

/* A query or a route, cut if it is long. */
void text_label(struct page *page, enum style style, const char *text);
/* "lock stock_lock in check_stock (shop.c:20)". */
void text_cause_subject(struct page *page, enum style style, const struct cause *cause);
/* A line for the cause; with `explain`, also its stack, what lay behind it, and advice. */
void text_cause(struct page *page, const struct cause *cause, uint64_t mean_ns, bool explain);
/* One set of requests: its latencies, and the causes of its mean and tail. `top`: see page.h. */
void text_scope(struct page *page, struct traffic *traffic, struct request_scope scope,
		uint64_t top);
