/* The requests that Pyroscope's Push and Parca's WriteRaw take. */
#pragma once

#include "agent/common/encoded_profile.h"
#include "agent/interval/service.h"

/* What follows the server's base URL. */
const char *body_path(enum push_server server);
/* One profile, as JSON for the caller to free. `kind` is cpu, offcpu or wall. */
char *body_create(enum push_server server, enum profile_kind kind, const struct service *service,
		  const char *node, const struct encoded_profile *profile);
