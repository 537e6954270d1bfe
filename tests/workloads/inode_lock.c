/* One write holds a file's inode lock, stuck on a page that comes only at "go"; another waits. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "own_threads.h"

enum {
	PAGE_ROOM = 65536
};

static _Atomic pid_t writer_tid;

/* Each has a descriptor of its own, lest they queue for its position. */
static FRAME void *append(void *byte)
{
	int fd = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0600);

	writer_tid = gettid();
	CHECK(write(fd, byte, 1) == 1);
	return NULL;
}

int main(void)
{
	int faults = (int)syscall(SYS_userfaultfd, 0);
	void *page = mmap(NULL, PAGE_ROOM, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { .range = { (uintptr_t)page, PAGE_ROOM },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg fault;

	CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0);
	CHECK(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
	start_thread(append, page);
	CHECK(read(faults, &fault, sizeof(fault)) == sizeof(fault));
	writer_tid = 0;

	pthread_t waiter = start_thread(append, "x");

	while (!writer_tid || thread_state(writer_tid) != 'D')
		sleep_ns(MS);
	say("waiter", writer_tid);
	puts("done");
	say_ready();
	await_go();
	sleep_ns(20 * MS);
	close(faults);
	pthread_join(waiter, NULL);
	say_ready();
	pause();
}
