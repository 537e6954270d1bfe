#include "capture/write_vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>

/* The bytes that every SQLite locks, so that a reader may open the capture as it grows. */
enum {
	PENDING_BYTE = 0x40000000,
	RESERVED_BYTE,
	SHARED_FIRST,
	SHARED_SIZE = 510,
};

struct write_vfs {
	sqlite3_vfs base;
	sqlite3_vfs *usual;
	int folder, database, journal;
	char *database_name, *journal_name;
	char name[32];
};

struct held_file {
	sqlite3_file base;
	struct write_vfs *vfs;
	int fd; /* the vfs closes it */
};

static int fd_of(sqlite3_file *file)
{
	return ((struct held_file *)file)->fd;
}

static int file_close(sqlite3_file *file)
{
	(void)file;
	return SQLITE_OK;
}

static int file_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
	ssize_t got = TEMP_FAILURE_RETRY(pread(fd_of(file), bytes, size, offset));

	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)bytes + got, 0, size - got);
	return got < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int file_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
	for (ssize_t done = 0, put; done < size; done += put) {
		put = TEMP_FAILURE_RETRY(pwrite(fd_of(file), (const char *)bytes + done,
						size - done, offset + done));
		if (put <= 0)
			return errno == ENOSPC || errno == EDQUOT ? SQLITE_FULL
								  : SQLITE_IOERR_WRITE;
	}
	return SQLITE_OK;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
	return ftruncate(fd_of(file), size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int file_sync(sqlite3_file *file, int flags)
{
	(void)flags;
	return fsync(fd_of(file)) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
	*size = lseek(fd_of(file), 0, SEEK_END);
	return *size < 0 ? SQLITE_IOERR_FSTAT : SQLITE_OK;
}

static int lock_bytes(sqlite3_file *file, short type, off_t first, off_t count)
{
	struct flock range = { .l_type = type, .l_start = first, .l_len = count };

	if (!fcntl(fd_of(file), F_OFD_SETLK, &range))
		return SQLITE_OK;
	return errno == EAGAIN || errno == EACCES ? SQLITE_BUSY : SQLITE_IOERR_LOCK;
}

static int file_lock(sqlite3_file *file, int level)
{
	if (level == SQLITE_LOCK_SHARED)
		return lock_bytes(file, F_RDLCK, SHARED_FIRST, SHARED_SIZE);
	if (level == SQLITE_LOCK_RESERVED)
		return lock_bytes(file, F_WRLCK, RESERVED_BYTE, 1);
	/* The pending byte keeps new readers out while the present ones finish. */
	return lock_bytes(file, F_WRLCK, PENDING_BYTE, 1)
		       ?: lock_bytes(file, F_WRLCK, SHARED_FIRST, SHARED_SIZE);
}

static int file_unlock(sqlite3_file *file, int level)
{
	return lock_bytes(file, level == SQLITE_LOCK_SHARED ? F_RDLCK : F_UNLCK, SHARED_FIRST,
			  SHARED_SIZE)
		       ?: lock_bytes(file, F_UNLCK, PENDING_BYTE, SHARED_FIRST - PENDING_BYTE);
}

/* There is no other writer. */
static int file_check_reserved_lock(sqlite3_file *file, int *reserved)
{
	(void)file;
	*reserved = false;
	return SQLITE_OK;
}

static int file_control(sqlite3_file *file, int operation, void *argument)
{
	const struct write_vfs *vfs = ((struct held_file *)file)->vfs;
	struct stat held, named;

	if (operation != SQLITE_FCNTL_HAS_MOVED)
		return SQLITE_NOTFOUND;
	*(int *)argument = fstat(vfs->database, &held) ||
			   fstatat(vfs->folder, vfs->database_name, &named, AT_SYMLINK_NOFOLLOW) ||
			   held.st_ino != named.st_ino;
	return SQLITE_OK;
}

static int file_device_characteristics(sqlite3_file *file)
{
	(void)file;
	return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static const sqlite3_io_methods methods = {
	.iVersion = 1,
	.xClose = file_close,
	.xRead = file_read,
	.xWrite = file_write,
	.xTruncate = file_truncate,
	.xSync = file_sync,
	.xFileSize = file_size,
	.xLock = file_lock,
	.xUnlock = file_unlock,
	.xCheckReservedLock = file_check_reserved_lock,
	.xFileControl = file_control,
	.xDeviceCharacteristics = file_device_characteristics,
};

static void create_journal(struct write_vfs *vfs)
{
	struct stat database;

	unlinkat(vfs->folder, vfs->journal_name, 0);
	vfs->journal =
		openat(vfs->folder, vfs->journal_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* After a kill, the capture's owner needs it. A file system without owners refuses this. */
	if (vfs->journal >= 0 && !fstat(vfs->database, &database) &&
	    fchown(vfs->journal, database.st_uid, database.st_gid))
		errno = 0;
}

static int vfs_open(sqlite3_vfs *base, const char *path, sqlite3_file *file, int flags,
		    int *out_flags)
{
	struct write_vfs *vfs = (struct write_vfs *)base;
	bool is_journal = flags & SQLITE_OPEN_MAIN_JOURNAL;

	if (!path)
		return vfs->usual->xOpen(vfs->usual, path, file, flags, out_flags);
	if (is_journal && vfs->journal < 0)
		create_journal(vfs);

	int fd = is_journal ? vfs->journal : flags & SQLITE_OPEN_MAIN_DB ? vfs->database : -1;

	*(struct held_file *)file = (struct held_file){ { fd < 0 ? NULL : &methods }, vfs, fd };
	if (out_flags)
		*out_flags = flags;
	return fd < 0 ? SQLITE_CANTOPEN : SQLITE_OK;
}

static bool is_own_journal(const struct write_vfs *vfs, const char *path)
{
	return vfs->journal >= 0 && strstr(path, "-journal");
}

static int vfs_delete(sqlite3_vfs *base, const char *path, int sync_folder)
{
	struct write_vfs *vfs = (struct write_vfs *)base;

	(void)sync_folder;
	if (!is_own_journal(vfs, path))
		return SQLITE_OK;
	close(take_fd(&vfs->journal));
	return unlinkat(vfs->folder, vfs->journal_name, 0) && errno != ENOENT ? SQLITE_IOERR_DELETE
									      : SQLITE_OK;
}

static int vfs_access(sqlite3_vfs *base, const char *path, int flags, int *exists)
{
	(void)flags;
	*exists = is_own_journal((struct write_vfs *)base, path);
	return SQLITE_OK;
}

static int vfs_full_pathname(sqlite3_vfs *base, const char *path, int size, char *out)
{
	(void)path;
	snprintf(out, size, "/%s", base->zName);
	return SQLITE_OK;
}

struct write_vfs *write_vfs_create(const struct outfile *file)
{
	struct write_vfs *vfs = xmalloc(sizeof(*vfs));
	sqlite3_vfs *usual = sqlite3_vfs_find(NULL);

	*vfs = (struct write_vfs){
		.base = *usual,
		.usual = usual,
		.folder = file->place.folder,
		.database = fcntl(fileno(file->stream), F_DUPFD_CLOEXEC, 0),
		.journal = -1,
		.database_name = xstrdup(basename(file->work_path)),
		.journal_name = xasprintf("%s-journal", basename(file->work_path)),
	};
	snprintf(vfs->name, sizeof(vfs->name), "wallprof-%p", (void *)vfs);
	vfs->base.zName = vfs->name;
	vfs->base.szOsFile += sizeof(struct held_file);
	vfs->base.xOpen = vfs_open;
	vfs->base.xDelete = vfs_delete;
	vfs->base.xAccess = vfs_access;
	vfs->base.xFullPathname = vfs_full_pathname;
	sqlite3_vfs_register(&vfs->base, false);
	return vfs;
}

const char *write_vfs_name(const struct write_vfs *vfs)
{
	return vfs->name;
}

void write_vfs_destroy(struct write_vfs *vfs)
{
	sqlite3_vfs_unregister(&vfs->base);
	closep(&vfs->database);
	closep(&vfs->journal);
	free(vfs->database_name);
	free(vfs->journal_name);
	free(vfs);
}
