/* What lay behind a cause: the steps below its own, gathered by what they were doing. */
#pragma once

#include "diagnose/finding.h"
#include "diagnose/requests/ledger.h"

/* What the causes of one view share. */
struct cause_context {
	const struct view *view;
	const struct request_model *model;
	uint32_t *group_of;       /* by event id: see group_events() */
	struct findings findings; /* owns text; it ranks nothing */
};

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

/* Sets the branches and the chain of a cause's finding. `steps` are the cause's own. */
void branches_build(const struct step_tree *tree, struct id_list steps, struct finding *finding);
