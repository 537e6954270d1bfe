/* What holds a command up, and what a fix would gain, as text. */
#pragma once

#include "render/text/page.h"

/* A line, if there is a figure. */
void text_prediction(struct page *page, size_t indent, const struct prediction *predicted);
/* Nothing, unless the findings are ranked by a critical path. */
void text_critical_path(struct page *page, const struct findings *findings, uint64_t top);
