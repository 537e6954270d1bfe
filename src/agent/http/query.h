/* The URL of a profile, such as /debug/pprof/offcpu?seconds=10&comm=nginx. */
#pragma once

#include "agent/http/mailbox.h"

/* PROFILE_KIND_COUNT if the path is not that of a profile. */
enum profile_kind query_profile_kind(const char *path);
/* `query` may be NULL. A parameter that is repeated counts as given last. */
struct error *query_parse(const char *query, struct profile_request *request,
			  uint64_t *duration_ns);
