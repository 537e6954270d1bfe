/* Where a group of requests' time went, as text. */
#pragma once

#include "diagnose/requests/services.h"
#include "render/text/page.h"

/* A query or a route, cut if it is long. */
void text_label(struct page *page, enum style style, const char *text);
/* A line for the cause; with `explain`, also its stack, what lay behind it, and advice. */
void text_cause(struct page *page, const struct cause *cause, uint64_t mean_ns, bool explain);
