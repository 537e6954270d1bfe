#include "top/screen/save.h"

#include <errno.h>
#include <fcntl.h>

#include "base/units.h"
#include "capture/rescue.h"

static char *path_for(const struct capture *capture, const char *folder, unsigned int number)
{
	time_t end = (time_t)((capture->info.start_unix_ns + capture->info.window_ns) / NS_PER_S);
	char stamp[sizeof("20260314-031000")], suffix[16] = "";

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&end, &(struct tm){}));
	if (number)
		snprintf(suffix, sizeof(suffix), "-%u", number);
	return xasprintf("%s/top-%s%s.wallprof", folder, stamp, suffix);
}

struct error *save_anew(const struct capture *capture, const char *folder, char **out)
{
	for (unsigned int number = 0;; number++) {
		_cleanup_free_ char *path = path_for(capture, folder, number);
		/* Takes the name, so that the capture replaces nothing but this empty file. */
		_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd < 0 && errno == EEXIST)
			continue;

		struct error *error = fd < 0 ? error_from_errno("cannot write %s", path)
					     : capture_save(capture, path);

		if (!error) {
			*out = take_ptr(&path);
			return NULL;
		}
		if (fd >= 0)
			unlink(path);
		return error_hint(error, "--dir chooses another folder");
	}
}
