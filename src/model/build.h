/* Derives the model from a capture. */
#pragma once

#include "model/model.h"

/* Borrows the capture. `presets` is as for rules_load(). Names that match `hidden` are redacted. */
struct error *model_create(const struct capture *capture, const text_list *presets,
			   const regex_list *hidden, struct model **out);
void model_destroy(struct model *model);
DEFINE_CLEANUP(struct model *, model_destroy)
