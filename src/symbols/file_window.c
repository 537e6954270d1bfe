#include "symbols/file_window.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static __thread struct file_window *windows;
static size_t page_bytes;

/* A read beyond the end of a mapped file raises this. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uint8_t *page = (uint8_t *)info->si_addr - (uintptr_t)info->si_addr % page_bytes;

	(void)context;
	for (const struct file_window *window = windows; window; window = window->next)
		if ((uintptr_t)page - (uintptr_t)window->bytes < window->size &&
		    mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			 0) == page)
			return;
	signal(number, SIG_DFL);
	raise(number);
}

struct file_window *file_window_create(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return NULL;

	struct file_window *window = xmalloc(sizeof(*window));

	*window = (struct file_window){ .bytes = bytes, .size = size, .next = windows };
	page_bytes = getpagesize();
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO },
		  NULL);
	return windows = window;
}

void file_window_destroy(struct file_window *window)
{
	struct file_window **link = &windows;

	while (*link != window)
		link = &(*link)->next;
	*link = window->next;
	munmap(window->bytes, window->size);
	vec_deinit(&window->mapped);
	free(window);
}

bool file_window_map(struct file_window *window, uint8_t *at, int fd, uint64_t offset, size_t size)
{
	size_t lead = offset % page_bytes;

	vec_push(&window->mapped, { at - lead, size + lead });
	return mmap(at - lead, size + lead, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
		    (off_t)(offset - lead)) != MAP_FAILED;
}

void file_window_trim(const struct file_window *window)
{
	vec_for_each(range, &window->mapped)
		madvise(range->start, range->size, MADV_DONTNEED);
}
