#include "record/pace/priority.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/host.h"

enum {
	RAISED_NICE = -20,
	OVERLOAD_THREADS_PER_CPU = 16
};

static void set_raised(struct priority *priority, bool raised)
{
	if (raised == priority->raised)
		return;
	priority->raised = raised;
	if (raised)
		priority->usual_nice = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, raised ? RAISED_NICE : priority->usual_nice);
}

void priority_check_load(struct priority *priority)
{
	priority->crowd = OVERLOAD_THREADS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	priority->host_overloaded = host_runnable_threads() > priority->crowd;
	if (priority->host_overloaded)
		set_raised(priority, true);
}

void priority_adjust(struct priority *priority, bool under_pressure, size_t target_threads)
{
	set_raised(priority,
		   under_pressure || priority->host_overloaded || target_threads > priority->crowd);
}

void priority_deinit(struct priority *priority)
{
	set_raised(priority, false);
}
