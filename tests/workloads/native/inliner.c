/* Sleeps in two inlined calls, whose code lies in several pieces. */
#include <time.h>

int first_unit(int count);

static inline __attribute__((always_inline)) int inner(int count)
{
	struct timespec time = { 0, 20000000 };

	if (__builtin_expect(count > 5, 0))
		return first_unit(count) + first_unit(count + 1);
	return nanosleep(&time, NULL) + count; // line of inner
}

static inline __attribute__((always_inline)) int middle(int count)
{
	return inner(count) * 3; // line of middle
}

__attribute__((noinline)) int outer(int count)
{
	if (!first_unit(count))
		return 1;
	return middle(count) - 3 * count; // line of outer
}
