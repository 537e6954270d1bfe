/* Makes a view: builds the model of a capture, judges its events, and applies the filters. */
#pragma once

#include "diagnose/view.h"

/* Finds what is wrong with the options, without a capture. */
struct error *view_options_check(const struct view_options *options);

/* Borrows the capture and the options. */
struct error *view_create(const struct capture *capture, const struct view_options *options,
			  struct view **out);
void view_destroy(struct view *view);
DEFINE_CLEANUP(struct view *, view_destroy)
