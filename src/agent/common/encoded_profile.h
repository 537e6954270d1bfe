/* Some of a view's events as a gzipped pprof profile, typed as its reader wants it. */
#pragma once

#include "agent/common/options.h"
#include "base/buckets.h"
#include "profile/profile.h"
#include "profile/requests.h"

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

/* Of any kind but PROFILE_REQUEST, whose causes may lie in any event of the view. */
struct error *encoded_profile_create(const struct view *view, struct id_list events,
				     const struct encoding_options *options,
				     struct encoded_profile *out);
/* Of that kind. Without requests, `traffic` may be NULL. */
struct error *encoded_requests_create(const struct view *view, const struct traffic *traffic,
				      struct id_list requests,
				      const struct encoding_options *options,
				      struct encoded_profile *out);
/* Whether any of the events is time of this kind, and not idle. */
bool events_have_work(const struct view *view, struct id_list events, enum profile_kind kind);
