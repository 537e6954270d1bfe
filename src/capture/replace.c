#include "capture/replace.h"

#include <errno.h>
#include <fcntl.h>

/* Renames `name`, which is beside x.wallprof, to the first of x-1.wallprof, ... that is free. */
static struct error *move_aside(const struct outfile *file, const char *name, char **out)
{
	const char *ending = strrchr(basename(file->path), '.') ?: strchr(file->path, '\0');
	int folder = file->place.folder;

	for (unsigned int number = 1;; number++) {
		_cleanup_free_ char *path = xasprintf("%.*s-%u%s", (int)(ending - file->path),
						      file->path, number, ending);
		/* Takes the name; not every file system has RENAME_NOREPLACE or hard links. */
		_cleanup_close_ int fd = openat(folder, basename(path),
						O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd < 0 && errno == EEXIST)
			continue;
		if (fd < 0 || renameat(folder, name, folder, basename(path)))
			return error_from_errno("cannot write %s", path);
		*out = take_ptr(&path);
		return NULL;
	}
}

struct error *capture_replace(struct outfile *file, struct capture_extent extent, bool called_off,
			      char **other_path, bool *yielded)
{
	if (strcmp(file->work_path, file->path) == 0 || !capture_is_at(file->path))
		return outfile_commit(file);

	struct capture_extent earlier = {};
	_cleanup_error_ struct error *unreadable = capture_measure(file->path, &earlier);
	/* One from a newer release may hold anything. */
	bool much_emptier = unreadable || extent.window_ns < earlier.window_ns / 2 ||
			    (earlier.has_events && !extent.has_events);

	if (!much_emptier && !(called_off && extent.window_ns < earlier.window_ns)) {
		/* Or a power cut could take both. */
		if (fdatasync(fileno(file->stream)))
			return error_from_errno("cannot write %s", file->path);
		return outfile_commit(file);
	}
	*yielded = called_off && much_emptier;
	TRY(move_aside(file, *yielded ? basename(file->work_path) : file->place.name, other_path));
	if (!*yielded)
		return outfile_commit(file);
	outfile_keep(file);
	return NULL;
}
