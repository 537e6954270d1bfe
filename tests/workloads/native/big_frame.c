/* Waits below two large arrays that it never uses: once, and then for good. */
#include "../workload.h"

FRAME static void nap(uint64_t ns)
{
	sleep_ns(ns);
}

FRAME static void with_buffer(uint64_t ns)
{
	char buffer[122 * 1024];

	__asm__ volatile("" : : "r"(buffer) : "memory");
	nap(ns);
}

FRAME static void with_table(uint64_t ns)
{
	char table[300 * 1024];

	__asm__ volatile("" : : "r"(table) : "memory");
	with_buffer(ns);
}

FRAME static void *for_good(void *unused)
{
	with_table(600 * SECOND);
	return unused;
}

int main(void)
{
	start_thread(for_good, NULL);
	say_ready();
	await_go();
	with_table(20 * MS);
	say_ready();
	await_go();
	return 0;
}
