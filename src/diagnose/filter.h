/* The filters of a report. They decide what is shown, and change no judgement. */
#pragma once

#include "diagnose/view.h"

/* Appends to `list`. An error names the flag. */
struct error *regex_list_compile(regex_list *list, const char *flag, const text_list *expressions);
void regex_list_deinit(regex_list *list);

struct error *filter_check(const struct view_options *options);
/* Gives each event a verdict other than VERDICT_IDLE, and fills `selected` and `filters`. */
struct error *filter_apply(struct view *view, const struct view_options *options);
