/* The JSON report and its parts, for the formats that embed them. docs/report.md has the keys. */
#pragma once

#include <jansson.h>

#include "diagnose/findings.h"

/* Each returns a new reference. */

/* The whole report. */
json_t *json_report(const struct view *view, const struct findings *findings);
/* The array of findings, in their order. */
json_t *json_findings(const struct view *view, const struct findings *findings);
/* Raw text as a string of valid UTF-8. */
json_t *json_text(const char *raw);
/* The names of the user frames and then the kernel frames, root first. */
json_t *json_stack(const struct capture *capture, uint32_t user_stack, uint32_t kernel_stack);
