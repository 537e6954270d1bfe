/* The time that requests waited for, as further groups of the page. They have no spans. */
#include "render/html/requests.h"

#include "diagnose/requests/services.h"
#include "profile/profile.h"
#include "render/html/groups.h"

enum {
	/* The lighter ones lose their stacks. Their time stays. */
	MAX_STACKS = 50000,
};

void html_add_request_groups(struct html_table *groups, struct html_stacks *stacks,
			     const struct view *view)
{
	struct html_table *times = html_table(stacks->data, "requestTimes", "ns");

	if (!requests_were_traced(view->capture))
		return;

	_cleanup_(profile_destroyp) struct profile *profile = profile_create(view, PROFILE_REQUEST);

	vec_for_each(sample, &profile->samples) {
		bool whole = sample - profile->samples.items < MAX_STACKS;
		uint32_t user = whole ? html_stack(stacks, sample->user_stack) : 0;
		uint32_t kernel = whole ? html_stack(stacks, sample->kernel_stack) : 0;
		uint32_t root = html_marker(stacks, sample->comm);
		uint32_t marker = html_marker(stacks, whole ? sample->marker : "[small stacks]");

		html_row(groups, 0, 0, 0, GROUP_REQUEST, 0, state_of_kind(sample->kind),
			 sample->kind, sample->kind, 0, root, user, kernel, marker, 0, 0, 0, 0);
		html_row(times, sample->weight_ns);
	}
}
