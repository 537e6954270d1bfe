/* A thread that sleeps on one CPU and is woken onto another, where a spinner uses up the quota. */
#include "workload.h"

static void *spin(void *cpu)
{
	name_thread("spinner");
	pin_to_cpu((int)strtol(cpu, NULL, 10));
	for (;;)
		spin_ns(SECOND);
	return NULL;
}

/* woken_elsewhere SLEEP_CPU SPIN_CPU. Whoever sends a line first sets the sleeper's CPUs. */
int main(int argc, char **argv)
{
	CHECK(argc == 3);
	start_thread(spin, argv[2]);
	for (;;) {
		pin_to_cpu((int)strtol(argv[1], NULL, 10));
		say_ready();
		await_go();
		say("woke_ns", now_ns());
		puts("done");
	}
}
