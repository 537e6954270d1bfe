/* The requests' part of the reports. Both add nothing unless requests were timed. */
#pragma once

#include "render/json/json.h"
#include "render/text/page.h"

/* `top` bounds the findings, the labels and the slowest requests; 0 gives the defaults. */
void text_requests(struct page *page, uint64_t top);
void json_add_requests(json_t *report, const struct view *view);
