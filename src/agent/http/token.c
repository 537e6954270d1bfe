#include "agent/http/token.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
	RANDOM_BYTES = 32,
	TOKEN_LENGTH = 2 * RANDOM_BYTES,
};

static struct error *cannot_keep(const char *path)
{
	return error_hint(error_from_errno("cannot keep a token in %s", path),
			  "give --dir a folder that you can write, or give --token-file");
}

/* It appears whole, and of two agents that start together, both use the first one's. */
static struct error *create(const char *path)
{
	uint8_t random[RANDOM_BYTES];
	char text[TOKEN_LENGTH + 1];

	if (getentropy(random, sizeof(random)))
		return error_from_errno("cannot make a token");
	for (size_t i = 0; i < sizeof(random); i++)
		snprintf(text + 2 * i, 3, "%02x", random[i]);

	_cleanup_free_ char *draft = xasprintf("%s.XXXXXX", path);
	_cleanup_close_ int fd = mkostemp(draft, O_CLOEXEC);
	struct error *error = NULL;

	if (fd < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) ||
	    (link(draft, path) && errno != EEXIST))
		error = cannot_keep(path);
	if (fd >= 0)
		unlink(draft);
	return error;
}

/* The folder may be another user's, who must not get to choose the token. */
static struct error *read_own(const char *path, char **out)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	char text[TOKEN_LENGTH + 1] = "";
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_from_errno("cannot read the token in %s", path);
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IRWXO))
		return error_new("other users may know the token in %s", path);
	if (read(fd, text, TOKEN_LENGTH) < 0 || strspn(text, "0123456789abcdef") != TOKEN_LENGTH)
		return error_new("%s holds no token that an agent made", path);
	*out = xstrdup(text);
	return NULL;
}

struct error *token_load(const char *folder, char **out)
{
	_cleanup_free_ char *path = xasprintf("%s/" TOKEN_FILE_NAME, folder);

	if (lstat(path, &(struct stat){})) {
		if (mkdir(folder, 0700) && errno != EEXIST)
			return cannot_keep(path);
		TRY(create(path));
	}

	struct error *error = read_own(path, out);

	return error ? error_hint(error, "delete it to get a new one, or give --token-file") : NULL;
}
