/* Follows a finding's waits to their root cause. */
#pragma once

#include "base/buckets.h"
#include "diagnose/finding.h"

/*
 * Sets the finding's chain, ended_by and chain_gap, and the resource of a deadlock. Adds to
 * `causes`, by number in findings->of_event, how much of its time each other finding lay behind.
 */
void chain_build(const struct view *view, struct findings *findings, struct finding *finding,
		 struct id_list events, struct tally *causes);
