#include "host/cpu_times.h"

#include <ctype.h>

#include "base/text_file.h"
#include "base/units.h"

uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

cpu_times cpu_times_parse(char *text)
{
	static const enum cpu_use columns[] = {
		CPU_USER,   CPU_USER,      CPU_SYSTEM,    CPU_IDLE,
		CPU_IOWAIT, CPU_INTERRUPT, CPU_INTERRUPT, CPU_STEAL
	};
	cpu_times times = {};

	for (char *at; (at = strsep(&text, "\n"));) {
		if (strncmp(at, "cpu", 3) != 0 || !isdigit((unsigned char)at[3]))
			continue;

		struct cpu_time *time = vec_add(&times);

		time->cpu = strtoul(at + 3, &at, 10);
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			time->ns[columns[i]] += ticks_to_ns(strtoull(at, &at, 10));
	}
	return times;
}

cpu_times cpu_times_read(void)
{
	_cleanup_free_ char *text = text_file_read("/proc/stat");

	return cpu_times_parse(text);
}

void cpu_times_subtract(cpu_times *later, const cpu_times *earlier)
{
	size_t kept = 0;

	vec_for_each(after, later)
		vec_for_each(before, earlier) {
			if (before->cpu != after->cpu)
				continue;
			for (int use = 0; use < CPU_USE_COUNT; use++)
				after->ns[use] = growth(before->ns[use], after->ns[use]);
			later->items[kept++] = *after;
			break;
		}
	later->count = kept;
}
