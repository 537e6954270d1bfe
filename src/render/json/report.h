#pragma once

#include "render/json/json.h"

/* The whole JSON report, as a new reference. */
json_t *json_report(const struct view *view, const struct findings *findings);
