/* The parts of the HTML report's data. src/render/web/viewer/model.js describes what each adds. */
#pragma once

#include "render/html/data.h"
#include "render/html/groups.h"

/* The groups, and their stacks. */
void html_add_groups(struct html_data *data, const struct view *view,
		     const struct html_groups *groups);
/* When each group's time was spent. */
void html_add_spans(struct html_data *data, const struct view *view,
		    const struct html_groups *groups);
/* The threads, the host and the thresholds. */
void html_add_facts(struct html_data *data, const struct view *view);
