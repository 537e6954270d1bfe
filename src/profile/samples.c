#include "profile/samples.h"

#include "base/map.h"

uint32_t profile_samples_add(profile_samples *samples, struct intern *keys,
			     const struct profile_sample *sample)
{
	/* Equal text has one address. */
	const uint64_t key[] = {
		(uintptr_t)sample->comm,
		(uintptr_t)sample->marker,
		map_pair(sample->user_stack, sample->kernel_stack),
		map_pair(sample->kind, sample->idle),
	};
	uint32_t number = intern_bytes(keys, key, sizeof(key));

	if (number > samples->count)
		vec_push(samples, *sample);
	else
		samples->items[number - 1].weight_ns += sample->weight_ns;
	return number;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(b->weight_ns, a->weight_ns) ?:
	       COMPARE(a->user_stack, b->user_stack) ?:
	       COMPARE(a->kernel_stack, b->kernel_stack) ?: strcmp(a->comm ?: "", b->comm ?: "");
}

void profile_samples_sort(profile_samples *samples)
{
	vec_sort(samples, heaviest_first);
}
