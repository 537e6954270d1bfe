#pragma once

#include "render/json/json.h"

enum {
	JSON_SLOWEST_OF_SERVICE = 3
};

/* The whole JSON report, as a new reference. */
json_t *json_report(const struct view *view, const struct findings *findings,
		    size_t slowest_of_service);
