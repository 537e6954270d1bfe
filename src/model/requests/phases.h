/* Cuts each request into phases that cover it once, without a gap. */
#pragma once

#include "model/requests.h"

/* Fills the model's `phases` and `awaited`. */
void phases_build(struct request_model *model);

/* Those of the owner that overlap [from_ns, to_ns), from `phases` or `awaited`. */
struct phase_list phases_within(const phase_vec *phases, uint32_t owner, uint64_t from_ns,
				uint64_t to_ns);
