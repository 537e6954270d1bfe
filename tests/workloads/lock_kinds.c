/* A lock of each kind is held while another thread wants it; one more is never wanted. */
#include <semaphore.h>

#include "own_threads.h"

enum {
	ROUNDS = 5,
	QUIET_ROUNDS = 1000,
};

enum kind {
	MUTEX,
	TIMED,
	RWLOCK,
	PRIORITY,
	SEMAPHORE,
	KIND_COUNT
};

static const char *const names[KIND_COUNT] = { "plain_lock", "timed_lock", "table_lock",
					       "priority_lock", "permits" };

pthread_mutex_t plain_lock, timed_lock, priority_lock, quiet_lock, queue_lock;
pthread_rwlock_t table_lock;
pthread_cond_t queue_filled;
sem_t permits;
static pthread_barrier_t step;
static _Atomic int wanted_turns;
static uint64_t waited_ns[KIND_COUNT], held_ns[KIND_COUNT];

FRAME void take(enum kind kind)
{
	struct timespec deadline = { .tv_sec = time(NULL) + 1000 };

	if (kind == TIMED)
		pthread_mutex_timedlock(&timed_lock, &deadline);
	else if (kind == RWLOCK)
		pthread_rwlock_wrlock(&table_lock);
	else if (kind == SEMAPHORE)
		sem_wait(&permits);
	else
		pthread_mutex_lock(kind == MUTEX ? &plain_lock : &priority_lock);
}

FRAME void release(enum kind kind)
{
	pthread_mutex_t *const mutexes[] = {
		[MUTEX] = &plain_lock, [TIMED] = &timed_lock, [PRIORITY] = &priority_lock
	};

	if (kind == RWLOCK)
		pthread_rwlock_unlock(&table_lock);
	else if (kind == SEMAPHORE)
		sem_post(&permits);
	else
		pthread_mutex_unlock(mutexes[kind]);
}

FRAME void *rebuild(void *unused)
{
	for (int turn = 0; turn < ROUNDS * KIND_COUNT; turn++) {
		take(turn % KIND_COUNT);

		uint64_t start_ns = now_ns();

		pthread_barrier_wait(&step);
		while (wanted_turns <= turn || !thread_sleeps(getpid()))
			sleep_ns(MS);
		sleep_ns(20 * MS);
		held_ns[turn % KIND_COUNT] += now_ns() - start_ns;
		release(turn % KIND_COUNT);
		pthread_barrier_wait(&step);
	}
	return unused;
}

FRAME void look_up(void)
{
	for (int turn = 0; turn < ROUNDS * KIND_COUNT; turn++) {
		pthread_barrier_wait(&step);

		uint64_t start_ns = thread_blocked_ns();

		wanted_turns++;
		take(turn % KIND_COUNT);
		waited_ns[turn % KIND_COUNT] += thread_blocked_ns() - start_ns;
		release(turn % KIND_COUNT);
		pthread_barrier_wait(&step);
	}
}

/* It has the mutex only between its waits. */
static void *await_work(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	while (!pthread_cond_wait(&queue_filled, &queue_lock))
		;
	return unused;
}

int main(void)
{
	pthread_mutexattr_t inherits;

	pthread_mutexattr_init(&inherits);
	pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&priority_lock, &inherits);
	sem_init(&permits, 0, 1);
	pthread_barrier_init(&step, NULL, 2);
	say_ready();
	await_go();
	start_thread(await_work, NULL);
	start_thread(rebuild, NULL);
	look_up();
	for (int i = 0; i < QUIET_ROUNDS; i++) {
		pthread_mutex_lock(&quiet_lock);
		pthread_mutex_unlock(&quiet_lock);
	}
	for (int kind = 0; kind < KIND_COUNT; kind++)
		printf("waited_%s %llu\nheld_%s %llu\n", names[kind],
		       (unsigned long long)waited_ns[kind], names[kind],
		       (unsigned long long)held_ns[kind]);
	puts("done");
	fflush(stdout);
	await_go();
	return 0;
}
