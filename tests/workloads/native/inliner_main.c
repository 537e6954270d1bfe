/* A unit before inliner.c, so that the tables of that one do not begin at 0. */
#include <unistd.h>

int outer(int count);
int first_unit(int count);

static inline __attribute__((always_inline)) int doubled(int count)
{
	return __builtin_expect(count > 9, 0) ? getppid() + getpid() : 2 * count;
}

__attribute__((noinline)) int first_unit(int count)
{
	return doubled(count) + getpid();
}

int main(int argc, char **argv)
{
	(void)argv;
	return outer(argc) != 0;
}
