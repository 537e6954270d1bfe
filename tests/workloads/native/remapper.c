/*
 * Moves its own code to memory without a file, as servers do to get huge pages: "early", before the
 * handshake, or "late". It is linked with its code on 2 MiB pages of their own.
 */
#include <sys/mman.h>

#include "../workload.h"

#define HUGE_BYTES (2UL << 20)

extern char etext[];

FRAME static void nap_moved(void)
{
	sleep_ns(20 * MS);
}

FRAME static void outer(void)
{
	nap_moved();
}

static void move_code(int in_memory_file)
{
	char *start = (char *)((uintptr_t)outer & ~(HUGE_BYTES - 1));
	size_t size = (etext - start + 4095) & ~4095UL;
	int fd = in_memory_file ? memfd_create("text", 0) : -1;

	CHECK(fd < 0 || !ftruncate(fd, (off_t)size));

	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	CHECK(copy != MAP_FAILED);
	memcpy(copy, start, size);
	CHECK(!mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
	CHECK(!mprotect(start, size, PROT_READ | PROT_EXEC));
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	int early = !strcmp(argv[1], "early"), in_memory_file = !strcmp(argv[2], "memfd");

	if (early)
		move_code(in_memory_file);
	say_ready();
	await_go();
	if (!early)
		move_code(in_memory_file);
	outer();
	return 0;
}
