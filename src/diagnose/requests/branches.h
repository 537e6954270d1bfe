/* What lay behind a cause: the steps below its own, gathered by what they were doing. */
#pragma once

#include "diagnose/requests/causes.h"

struct step_tree {
	const struct cause_context *context;
	const struct ledger *ledger;
	struct buckets children; /* by 1 + the parent */
	struct buckets segments; /* by step */
};

void step_tree_init(struct step_tree *tree, const struct cause_context *context,
		    const struct ledger *ledger);
void step_tree_deinit(struct step_tree *tree);

/* Equal for the steps that are one activity, whatever path led to them. */
uint64_t step_activity(const struct cause_context *context, const struct step *step);
/* What it waited for, in words, or "". Raw text. */
const char *step_resource(const struct step *step);

/* Sets the cause's branches and its finding's chain. `steps` are the cause's own. */
void branches_build(const struct step_tree *tree, struct id_list steps, struct cause *cause);
