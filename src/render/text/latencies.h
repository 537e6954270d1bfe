/* How many requests there were and how long they took, as text. */
#pragma once

#include "diagnose/requests/services.h"
#include "render/text/page.h"

/* The count, the percentiles, and what they leave out. */
void text_latency_heading(struct page *page, const struct service_report *report);
void text_histogram(struct page *page, const struct latencies *times);
/* The first `top` queries, routes or functions; 0 gives a default. */
void text_label_table(struct page *page, const struct service_report *report, uint64_t top);
