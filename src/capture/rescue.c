#include "capture/rescue.h"

#include <time.h>

struct error *capture_save(const struct capture *capture, const char *path)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = NULL;

	TRY(capture_writer_create(path, &writer));
	capture_add_all(writer, capture);
	return capture_writer_finish(writer, &capture->info, NULL);
}

static struct error *add_to_hint(struct error *error, const char *lead, const char *text)
{
	_cleanup_free_ char *cure = take_ptr(&error->hint);

	return error_hint(error, "%s%s%s %s", cure ?: "", cure ? "; " : "", lead, text);
}

struct error *capture_point_to(const char *path, struct error *error)
{
	return add_to_hint(error, "what was recorded is kept in", path);
}

struct error *capture_writer_salvage(struct capture_writer *writer, struct error *error)
{
	const char *own_path;

	if (!capture_writer_roll_back(writer, &own_path))
		return error;
	if (own_path)
		return capture_point_to(own_path, error);

	_cleanup_free_ char *path = xasprintf("%s/rescued-%ld-%d.wallprof",
					      capture_temporary_folder(), time(NULL), getpid());
	_cleanup_error_ struct error *failure = capture_writer_copy(writer, path);

	return failure ? add_to_hint(error, "the recording is lost too:", failure->message)
		       : capture_point_to(path, error);
}
