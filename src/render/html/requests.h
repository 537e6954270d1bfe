#pragma once

#include "diagnose/view.h"
#include "render/html/stacks.h"

/* Appends to the table of groups, and gives their times a table of its own. */
void html_add_request_groups(struct html_table *groups, struct html_stacks *stacks,
			     const struct view *view);
