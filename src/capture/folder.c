#include "capture/folder.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/units.h"
#include "capture/rescue.h"

#define STAMP_FORMAT "%Y%m%dT%H%M%S"
/* That of a new database is a header, in one block. */
#define JOURNAL_BYTES (4 * KIB)

DEFINE_CLEANUP(DIR *, closedir)

struct folder_entry folder_entry_at(uint64_t unix_ns)
{
	struct folder_entry entry = { .start_unix_ns = unix_ns };
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	size_t length = strftime(entry.name, sizeof(entry.name), STAMP_FORMAT,
				 gmtime_r(&seconds, &(struct tm){}));

	snprintf(entry.name + length, sizeof(entry.name) - length, ".%03uZ.wallprof",
		 (unsigned int)(unix_ns % NS_PER_S / NS_PER_MS));
	return entry;
}

bool folder_parse_name(const char *name, struct folder_entry *entry)
{
	struct tm stamp = {};
	const char *rest = strptime(name, STAMP_FORMAT ".", &stamp);

	if (!rest)
		return false;
	*entry = folder_entry_at(timegm(&stamp) * NS_PER_S + strtoull(rest, NULL, 10) * NS_PER_MS);
	return strcmp(entry->name, name) == 0;
}

DEFINE_ORDER(oldest_first, struct folder_entry, start_unix_ns)

struct error *folder_list(const char *folder, folder_entries *entries)
{
	_cleanup_(closedirp) DIR *directory = opendir(folder);
	struct folder_entry entry;
	struct stat status;

	if (!directory)
		return error_hint(error_from_errno("cannot list %s", folder),
				  "the agent's captures are for its own user alone: try sudo");
	for (const struct dirent *file; (file = readdir(directory));) {
		if (!folder_parse_name(file->d_name, &entry) ||
		    fstatat(dirfd(directory), file->d_name, &status, 0))
			continue;
		/* A file system that allocates late may count no blocks yet. */
		entry.bytes = status.st_size > status.st_blocks * S_BLKSIZE
				      ? status.st_size
				      : status.st_blocks * S_BLKSIZE;
		vec_push(entries, entry);
	}
	vec_sort(entries, oldest_first);
	return NULL;
}

struct error *folder_save(const char *folder, const char *name, const struct capture *capture)
{
	_cleanup_free_ char *draft = xasprintf("%s/.draft", folder);
	_cleanup_free_ char *journal = xasprintf("%s-journal", draft);
	_cleanup_free_ char *path = xasprintf("%s/%s", folder, name);

	/* A writer that was killed leaves these. */
	unlink(draft);
	unlink(journal);

	struct error *error = capture_save(capture, draft);

	if (!error && rename(draft, path))
		error = error_from_errno("cannot write %s", path);
	if (error)
		unlink(draft);
	return error;
}

uint64_t folder_bytes_needed(const struct capture *capture)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = NULL;
	_cleanup_error_ struct error *error = capture_writer_create_in_memory(&writer);

	if (error)
		return UINT64_MAX;
	capture_add_all(writer, capture);
	error = capture_writer_commit(writer, &capture->info);
	return error ? UINT64_MAX : capture_writer_bytes(writer) + JOURNAL_BYTES;
}
