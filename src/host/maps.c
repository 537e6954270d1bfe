#include "host/maps.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH". */
static bool parse_maps_line(char *line, struct map_region *region, bool *is_code)
{
	char *at;

	line[strcspn(line, "\n")] = '\0';
	region->start = strtoull(line, &at, 16);
	region->end = strtoull(at + !!*at, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	*is_code = at[3] == 'x';
	region->offset = strtoull(at + 5, &at, 16);

	unsigned int major = strtoul(at, &at, 16);
	unsigned int minor = strtoul(at + !!*at, &at, 16);

	region->device = makedev(major, minor);
	region->inode = strtoull(at, &at, 10);
	region->path = at + strspn(at, " ");
	return true;
}

struct maps_reader maps_open(pid_t tid)
{
	_cleanup_free_ char *path = xasprintf("/proc/%d/maps", tid);

	return (struct maps_reader){ .file = fopen(path, "re") };
}

bool maps_next(struct maps_reader *maps, struct map_region *region)
{
	*region = (struct map_region){};
	while (maps->file && getline(&maps->line, &maps->capacity, maps->file) > 0)
		if (parse_maps_line(maps->line, region, &maps->is_code) &&
		    (maps->is_code || maps->with_data))
			return true;
	return false;
}

void maps_close(struct maps_reader *maps)
{
	fclosep(&maps->file);
	free(maps->line);
}
