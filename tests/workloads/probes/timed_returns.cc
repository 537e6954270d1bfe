/* Functions that call no library, and yet go wrong if their return address is replaced. */
#include <signal.h>
#include <stdio.h>

#define OPAQUE extern "C" __attribute__((noipa))

static volatile int zero;

OPAQUE void *name_caller()
{
	return __builtin_return_address(0);
}

OPAQUE long ask_caller()
{
	return (long)name_caller() + zero;
}

OPAQUE int call_pointer(int (*function)(int), int value)
{
	return function(value) + 1;
}

OPAQUE int divide(int dividend, int divisor)
{
	return dividend / divisor;
}

static int throw_if_set(int value)
{
	if (value)
		throw value;
	return 0;
}

/* The call that throws is not timed, and the one after it is. */
static bool catches()
{
	int missed = 0;

	try {
		missed += call_pointer(throw_if_set, 1);
	} catch (int) {
	}
#ifdef THROW_ON_FAULT
	try {
		missed += 1 + divide(1, zero);
	} catch (int) {
	}
#endif
	return !missed && call_pointer(throw_if_set, 0) == divide(2, 2);
}

int main()
{
#ifdef THROW_ON_FAULT
	struct sigaction action = {};

	action.sa_handler = [](int number) { throw_if_set(number); };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGFPE, &action, nullptr);
#endif
	const long caller = ask_caller();

	setlinebuf(stdout);
	puts("ready");
	for (int count, right = 0; scanf("%*s %d", &count) == 1; right = 0) {
		while (count--)
			right += ask_caller() == caller && catches();
		printf("right %d\ndone\n", right);
	}
}
