/* Some of a view's events as a gzipped pprof profile, typed as its reader wants it. */
#pragma once

#include "agent/common/options.h"
#include "base/buckets.h"
#include "profile/profile.h"

struct encoding_options {
	enum profile_kind kind;
	bool for_parca; /* use the types that Parca has titles for, and frames for labels */
	bool for_push;  /* stay within Pyroscope's limits, of series too */
	bool hide_idle;
};

struct encoded_profile {
	char *bytes; /* the caller frees them */
	size_t size;
};

struct error *encoded_profile_create(const struct view *view, struct id_list events,
				     const struct encoding_options *options,
				     struct encoded_profile *out);
/* Whether any of the events is time of this kind, and not idle. */
bool events_have_work(const struct view *view, struct id_list events, enum profile_kind kind);
