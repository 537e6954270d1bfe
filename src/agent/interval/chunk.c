#include "agent/interval/chunk.h"

#include "capture/merge.h"

struct error *chunks_join(struct chunk *const *chunks, size_t count, struct chunk **out)
{
	if (count == 1) {
		*out = chunk_share(chunks[0]);
		return NULL;
	}

	_cleanup_(merger_destroyp) struct merger *merger = merger_create();

	for (size_t i = 0; i < count; i++)
		TRY(merger_add(merger, chunks[i]->capture, chunks[i]->start_ns));
	*out = chunk_create(merger_finish(merger), chunks[0]->start_ns);
	return NULL;
}
