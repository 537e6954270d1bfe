/* The figures of one finding. */
#pragma once

#include "base/buckets.h"
#include "diagnose/finding.h"

/* Fills all but the severity, the advice and what concerns the chain. `events` is not empty. */
void finding_measure(const struct view *view, struct id_list events, struct finding *finding);
