#include "capture/vfs.h"

#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

#define JOURNAL "-journal"

static sqlite3_vfs *usual, guarded;

bool capture_is_journal(const char *path)
{
	size_t length = strlen(path), ending = strlen(JOURNAL);
	struct stat journal, database;

	if (length <= ending || strcmp(path + length - ending, JOURNAL) != 0)
		return false;

	_cleanup_free_ char *name = xstrndup(path, length - ending);

	return !lstat(path, &journal) && !stat(name, &database) && S_ISREG(journal.st_mode) &&
	       journal.st_nlink == 1 && (!journal.st_uid || journal.st_uid == database.st_uid);
}

static int guarded_access(sqlite3_vfs *vfs, const char *path, int flags, int *result)
{
	(void)vfs;
	*result = 0;
	return capture_is_journal(path) ? usual->xAccess(usual, path, flags, result) : SQLITE_OK;
}

static int guarded_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
			int *out_flags)
{
	bool is_journal = path && flags & SQLITE_OPEN_MAIN_JOURNAL;
	bool refused = flags & (SQLITE_OPEN_SUPER_JOURNAL | SQLITE_OPEN_WAL);

	(void)vfs;
	if (is_journal)
		refused = !capture_is_journal(path);
	file->pMethods = NULL;
	return refused ? SQLITE_CANTOPEN : usual->xOpen(usual, path, file, flags, out_flags);
}

static void register_guarded(void)
{
	usual = sqlite3_vfs_find(NULL);
	guarded = *usual;
	guarded.zName = "wallprof";
	guarded.xAccess = guarded_access;
	guarded.xOpen = guarded_open;
	sqlite3_vfs_register(&guarded, false);
}

const char *capture_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_guarded);
	return guarded.zName;
}
