/* Puts what an event waited for into words. */
#pragma once

#include "model/model.h"

/* Set `model` and zero the rest. It remembers its answers, as most events repeat an earlier one. */
struct resource_namer {
	struct model *model;
	struct intern questions;
	VEC(uint32_t) answers;
	struct map sockets; /* a unix socket's inode: a resource that has its peer */
	bool knows_sockets;
};

/*
 * A number in the model's words, or 0, for an event whose kind and operation are judged. `label`,
 * unless it is NULL, stands for the resource, and must stay at its address.
 */
uint32_t resource_words(struct resource_namer *namer, uint32_t event, const char *label);
void resource_namer_deinit(struct resource_namer *namer);
