#include "base/text_file.h"

#include <fcntl.h>

#include "base/units.h"
#include "base/vec.h"

enum {
	CHUNK_SIZE = 4 * KIB
};

char *text_file_read(const char *format, ...)
{
	_cleanup_free_ char *path = FORMAT_ARGUMENTS(format);
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	_cleanup_vec_ VEC(char) text = {};
	ssize_t got;

	if (fd < 0)
		return NULL;
	do {
		vec_reserve(&text, text.count + CHUNK_SIZE + 1);
		got = read(fd, text.items + text.count, CHUNK_SIZE);
		if (got < 0)
			return NULL;
		text.count += got;
	} while (got && text.count < MIB);
	text.items[text.count - (text.count && text.items[text.count - 1] == '\n')] = '\0';
	return take_ptr(&text.items);
}
