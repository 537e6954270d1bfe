#include "runtime/jvm/collections.h"

#include <sys/param.h>

#include "base/units.h"

void collections_update(struct collections *collections, const struct hotspot_layout *layout,
			pid_t tid, uint64_t time_ns)
{
	if (time_ns <= collections->looked_ns)
		return;
	collections->looked_ns = MAX(clock_ns(CLOCK_MONOTONIC), time_ns);

	uint64_t collector = hotspot_peek(layout, tid, 0, COLLECTOR, 8);
	bool active = hotspot_peek(layout, tid, collector, COLLECTOR_ACTIVE, 1);
	uint32_t count;

	if (!layout->found[COLLECTOR_COUNT] ||
	    memory_read(tid, collector + layout->fields[COLLECTOR_COUNT], &count, sizeof(count)) !=
		    sizeof(count))
		return;
	if (count != collections->count || active || collections->active)
		collections->until_ns = collections->looked_ns;
	collections->count = count;
	collections->active = active;
}
