/* The parts of a request's JSON. Each returns a new reference. */
#pragma once

#include "diagnose/requests/services.h"
#include "render/json/json.h"

json_t *json_count(uint64_t number);
/* Its pid, tid and comm. */
json_t *json_thread(const struct capture *capture, uint32_t thread);
/* Each cause's other_ns goes under `other_key`, unless that is NULL. */
json_t *json_causes(const struct view *view, const cause_vec *causes, const char *other_key);
json_t *json_waterfall(const struct traffic *traffic, uint32_t request);
json_t *json_findings(const struct view *view, const struct findings *findings);
