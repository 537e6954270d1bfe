/* Makes system calls by x86's 32-bit convention, whose numbers mean other calls to 64-bit code. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "workload.h"

#ifdef __x86_64__
enum {
	READ = 3,
	WRITE = 4,
	EXECVE = 11,
	GETPID = 20,
	KILL = 37,
	GETUID32 = 199
};

/* What the calls point to, which must lie below 4 GiB. */
struct low {
	char path[16], word[8], bytes[10];
	uint32_t arguments[3];
};

static long call32(long number, uintptr_t first, uintptr_t second, uintptr_t third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory", "r8", "r9", "r10", "r11");
	return (int)number;
}

static void *write_late(void *fd)
{
	sleep_ns(200 * MS);
	CHECK(write(*(int *)fd, "x", 1) == 1);
	return NULL;
}

int main(void)
{
	struct low *low = mmap(NULL, sizeof(*low), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	int ends[2], file = memfd_create("written", 0);

	CHECK(low != MAP_FAILED && file >= 0 && !pipe(ends));
	*low = (struct low){ "/missing", "word",
			     .arguments = { (uintptr_t)low->path, (uintptr_t)low->word } };
	say_ready();
	await_go();
	for (int i = 0; i < 100; i++)
		CHECK(call32(GETPID, 0, 0, 0) > 0 && call32(GETUID32, 0, 0, 0) >= 0);
	CHECK(getpid() > 0);
	CHECK(call32(WRITE, file, (uintptr_t)low->bytes, sizeof(low->bytes)) == sizeof(low->bytes));
	CHECK(call32(KILL, INT32_MAX, SIGUSR1, 0) == -ESRCH);
	CHECK(call32(EXECVE, (uintptr_t)low->path, (uintptr_t)low->arguments, 0) == -ENOENT);

	pthread_t writer = start_thread(write_late, &ends[1]);

	CHECK(call32(READ, ends[0], (uintptr_t)low->bytes, 1) == 1);
	pthread_join(writer, NULL);
	puts("done");
	fflush(stdout);
	await_go();
	return 0;
}
#else
int main(void)
{
	return 1;
}
#endif
