#include "base/file/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>

#include "base/units.h"

static bool id_from_environment(const char *name, uint32_t *id)
{
	uint64_t number;
	_cleanup_error_ struct error *error =
		parse_number(name, getenv(name) ?: "", 0, UINT32_MAX - 1, &number);

	*id = number;
	return !error;
}

bool sudo_user(uid_t *uid, gid_t *gid)
{
	return geteuid() == 0 && id_from_environment("SUDO_UID", uid) &&
	       id_from_environment("SUDO_GID", gid);
}

static struct error *with_cure(struct error *error, bool is_file)
{
	if (error->code == ENOSPC || error->code == EDQUOT)
		return error_hint(error, "free some space, or give -o a path on another disk");
	if (is_file && !error->hint)
		return error_hint(error, "give -o a file in a directory that you can write");
	return error;
}

static struct error *write_error(const char *path)
{
	return with_cure(error_from_errno("cannot write %s", path ?: "to standard output"), path);
}

static int open_special(const struct safe_path *place)
{
	_cleanup_close_ int fd =
		openat(place->folder, place->name,
		       O_WRONLY | O_CLOEXEC | O_NOCTTY | (place->is_descriptor ? 0 : O_NOFOLLOW));
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	errno = ESTALE; /* if it was swapped since we looked */
	return status.st_ino == place->status.st_ino && status.st_dev == place->status.st_dev
		       ? take_fd(&fd)
		       : -1;
}

/* Creates the file that will become file->path. */
static int create_work_file(struct outfile *file, bool replacing, mode_t mode)
{
	_cleanup_free_ char *name =
		replacing ? xasprintf("%s.partial-%d", file->path, getpid()) : xstrdup(file->path);
	int fd = openat(file->place.folder, basename(name), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			mode);
	uid_t uid;
	gid_t gid;

	if (fd < 0)
		return fd;
	file->work_path = take_ptr(&name);
	/* A file system without owners refuses this, and the file is no worse for that. */
	if (sudo_user(&uid, &gid) && fchown(fd, uid, gid))
		errno = 0;
	return fd;
}

struct error *outfile_open(struct outfile *file, const char *path, mode_t mode)
{
	uid_t uid;
	gid_t gid;

	if (!path || strcmp(path, "-") == 0) {
		file->stream = stdout;
		return NULL;
	}

	struct safe_path *place = &file->place;
	struct error *error = safe_path_resolve(place, path, sudo_user(&uid, &gid) ? uid : 0);

	if (error)
		return with_cure(error, true);
	file->path = xstrdup(place->whole);
	/* A file that was made private stays so. */
	if (place->exists)
		mode &= place->status.st_mode | S_IRWXU;

	_cleanup_close_ int fd = place->exists && !S_ISREG(place->status.st_mode)
					 ? open_special(place)
					 : create_work_file(file, place->exists, mode);

	if (fd < 0 || !(file->stream = fdopen(fd, "w")))
		return write_error(path);
	take_fd(&fd);
	return NULL;
}

struct error *outfile_check(const char *path)
{
	_cleanup_(outfile_deinit) struct outfile file = {};
	struct stat status;

	if (stat(path, &status) || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
		return outfile_open(&file, path, 0600);
	return eaccess(path, W_OK) ? write_error(path) : NULL;
}

struct error *outfile_commit(struct outfile *file)
{
	if (fflush(file->stream) || ferror(file->stream))
		return write_error(file->path);
	if (file->stream != stdout && fclose(take_ptr(&file->stream)))
		return write_error(file->path);
	if (file->work_path && renameat(file->place.folder, basename(file->work_path),
					file->place.folder, file->place.name))
		return write_error(file->path);
	outfile_keep(file);
	return NULL;
}

void outfile_keep(struct outfile *file)
{
	free(take_ptr(&file->work_path));
}

void outfile_deinit(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->work_path)
		unlinkat(file->place.folder, basename(file->work_path), 0);
	safe_path_deinit(&file->place);
	free(file->work_path);
	free(file->path);
	*file = (struct outfile){};
}
