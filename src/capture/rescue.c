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

struct error *capture_rescue(const struct capture *capture, struct error *error)
{
	_cleanup_free_ char *path = xasprintf("%s/rescued-%ld-%d.wallprof",
					      capture_temporary_folder(), time(NULL), getpid());
	_cleanup_error_ struct error *failure = capture_save(capture, path);

	return failure ? add_to_hint(error, "the recording is lost too:", failure->message)
		       : capture_point_to(path, error);
}

struct error *capture_writer_salvage(struct capture_writer *writer, struct error *error)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	const char *path = capture_writer_roll_back(writer, &capture);

	if (path)
		return capture_point_to(path, error);
	return capture ? capture_rescue(capture, error) : error;
}
