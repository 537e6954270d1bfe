#pragma once

#include "render/json/json.h"

/* Adds nothing unless requests were timed. */
void json_add_requests(json_t *report, const struct view *view, size_t slowest_of_service);
