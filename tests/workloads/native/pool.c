/* Workers that are parked on a condition, and threads that queue for one mutex. */
#include <semaphore.h>

#include "../workload.h"

enum {
	WORKERS = 4,
	CLERKS = 3,
	ROUNDS = 8,
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER,
		       stock_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static sem_t parked, permits;
static int closed;

FRAME static void *stand_by(void *unused)
{
	name_thread("spare");
	pthread_mutex_lock(&queue_lock);
	sem_post(&parked);
	while (!closed)
		pthread_cond_wait(&queue_filled, &queue_lock);
	pthread_mutex_unlock(&queue_lock);
	return unused;
}

FRAME static void *await_permit(void *unused)
{
	name_thread("permit");
	sem_wait(&permits);
	return unused;
}

FRAME static void count_stock(void)
{
	sleep_ns(10 * MS);
}

FRAME static void *serve(void *waited_ns)
{
	name_thread("clerk");
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t began_ns = now_ns();

		pthread_mutex_lock(&stock_lock);
		*(uint64_t *)waited_ns += now_ns() - began_ns;
		count_stock();
		pthread_mutex_unlock(&stock_lock);
	}
	return NULL;
}

FRAME static void *get_stuck(void *lock)
{
	name_thread("stuck");
	pthread_mutex_lock(lock);
	return NULL;
}

/* Keeps a mutex of a kind that knows its owner, for good. */
static void keep_lock(void)
{
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&stock_lock, &kind);
	pthread_mutex_lock(&stock_lock);
	start_thread(get_stuck, &stock_lock);
	say_ready();
	pause();
}

int main(int argc, char **argv)
{
	pthread_t clerks[CLERKS];
	uint64_t waited_ns[CLERKS] = {}, total_ns = 0;

	if (argc > 1 && !strcmp(argv[1], "stuck"))
		keep_lock();
	sem_init(&parked, 0, 0);
	sem_init(&permits, 0, 0);
	start_thread(await_permit, NULL);
	for (int i = 0; i < WORKERS; i++) {
		start_thread(stand_by, NULL);
		sem_wait(&parked);
	}
	say_ready();
	await_go();
	for (int i = 0; i < CLERKS; i++)
		clerks[i] = start_thread(serve, &waited_ns[i]);
	for (int i = 0; i < CLERKS; i++) {
		pthread_join(clerks[i], NULL);
		total_ns += waited_ns[i];
	}
	say("waited_ns", total_ns);
	puts("done");
	fflush(stdout);
	await_go();
	return 0;
}
