/* The filters of a report. They decide what is shown, and change no judgement. */
#pragma once

#include "model/view.h"

struct error *filter_check(const struct view_options *options);
/* Sets `shown`. */
struct error *filter_redact(struct view *view, const struct view_options *options);
/* Gives each event a verdict other than VERDICT_IDLE, and fills `selected` and `filters`. */
struct error *filter_apply(struct view *view, const struct view_options *options);
