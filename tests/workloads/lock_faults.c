/* Planted faults with locks. The functions' names give no hint of whether a wait is idle. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/sem.h>

#include "fault.h"

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*while_holding)(void);

static FRAME void check_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_mutex_unlock(&stock_lock);
	sleep_ns(MS);
}

static FRAME void update_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	while_holding();
	pthread_mutex_unlock(&stock_lock);
	sleep_ns(MS);
}

REPEATING(front, check_stock())
REPEATING(reprice, update_stock())

/* One waiter loses less time than the holder spends, and must still come first. */
static void plant_holder(void (*activity)(void))
{
	while_holding = activity;
	start_thread(reprice, NULL);
	start_thread(front, NULL);
}

static FRAME void tape_seek(void)
{
	usleep(20000);
}

static FRAME void recompute(void)
{
	spin_ns(20 * MS);
}

static int pricer_sockets[2];

static FRAME void fetch_price(void)
{
	char byte = 0;

	CHECK(write(pricer_sockets[0], &byte, 1) == 1 && read(pricer_sockets[0], &byte, 1) == 1);
}

static FRAME void serve_price(void)
{
	char byte;

	CHECK(read(pricer_sockets[1], &byte, 1) == 1);
	tape_seek();
	CHECK(write(pricer_sockets[1], &byte, 1) == 1);
}

REPEATING(pricer, serve_price())

static void holder_asleep(void)
{
	plant_holder(tape_seek);
}

static void holder_computing(void)
{
	plant_holder(recompute);
}

static FRAME void seek_and_recompute(void)
{
	tape_seek();
	tape_seek();
	recompute();
}

static void holder_asleep_and_computing(void)
{
	plant_holder(seek_and_recompute);
}

static void holder_calling(void)
{
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pricer_sockets) == 0);
	say("pricer", start_process("pricer", pricer));
	plant_holder(fetch_price);
}

static FRAME void add_up(void)
{
	spin_ns(300 * US);
}

static FRAME void count_hit(void)
{
	pthread_mutex_lock(&stock_lock);
	add_up();
	pthread_mutex_unlock(&stock_lock);
}

REPEATING(counter, count_hit())

static void hot_mutex(void)
{
	start_threads(12, counter);
}

/* Every other way to wait for a lock: one thread holds it through a sleep, and two want it. */
struct sort {
	void (*take)(bool holder), (*give)(void);
};

static struct sort sort;

static FRAME void hold_it(void)
{
	sort.take(true);
	tape_seek();
	sort.give();
	sleep_ns(2 * MS);
}

static FRAME void want_it(void)
{
	sort.take(false);
	sort.give();
	sleep_ns(MS);
}

REPEATING(holder, hold_it())
REPEATING(waiter, want_it())

static void plant_sort(void (*take)(bool), void (*give)(void))
{
	sort = (struct sort){ take, give };
	start_thread(holder, NULL);
	start_threads(2, waiter);
}

static FRAME void take_mutex(bool holding)
{
	(void)holding;
	pthread_mutex_lock(&stock_lock);
}

static FRAME void take_timed(bool holding)
{
	struct timespec limit = { .tv_sec = time(NULL) + 100 };

	(void)holding;
	CHECK(pthread_mutex_timedlock(&stock_lock, &limit) == 0);
}

static void give_mutex(void)
{
	pthread_mutex_unlock(&stock_lock);
}

static void timed_mutex(void)
{
	plant_sort(take_timed, give_mutex);
}

static void pi_mutex(void)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	CHECK(pthread_mutex_init(&stock_lock, &attributes) == 0);
	plant_sort(take_mutex, give_mutex);
}

static pthread_rwlock_t config_lock = PTHREAD_RWLOCK_INITIALIZER;

static FRAME void take_rwlock(bool holding)
{
	CHECK((holding ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&config_lock) == 0);
}

static void give_rwlock(void)
{
	pthread_rwlock_unlock(&config_lock);
}

static void rwlock(void)
{
	plant_sort(take_rwlock, give_rwlock);
}

static sem_t permits;

static FRAME void take_permit(bool holding)
{
	(void)holding;
	while (sem_wait(&permits))
		;
}

static void give_permit(void)
{
	sem_post(&permits);
}

static void semaphore(void)
{
	CHECK(sem_init(&permits, 0, 1) == 0);
	plant_sort(take_permit, give_permit);
}

static int semaphore_set;

static FRAME void take_sysv(bool holding)
{
	(void)holding;
	while (semop(semaphore_set, &(struct sembuf){ .sem_op = -1 }, 1))
		;
}

static void give_sysv(void)
{
	CHECK(semop(semaphore_set, &(struct sembuf){ .sem_op = 1 }, 1) == 0);
}

static void sysv_semaphore(void)
{
	/* In a namespace of its own, the set goes when the process does. */
	CHECK(unshare(CLONE_NEWIPC) == 0 && (semaphore_set = semget(IPC_PRIVATE, 1, 0600)) >= 0);
	give_sysv();
	plant_sort(take_sysv, give_sysv);
}

static __thread int locked_file;

static FRAME void take_file(bool holding)
{
	(void)holding;
	locked_file = locked_file ?: open("stock.lock", O_RDWR | O_CREAT, 0600);
	CHECK(flock(locked_file, LOCK_EX) == 0);
}

static void give_file(void)
{
	CHECK(flock(locked_file, LOCK_UN) == 0);
}

static void file_lock(void)
{
	plant_sort(take_file, give_file);
}

enum {
	ACCOUNTS = 8
};

static pthread_mutex_t *accounts;

static FRAME void debit(pthread_mutex_t *account)
{
	pthread_mutex_lock(account);
	usleep(5000);
	pthread_mutex_unlock(account);
}

static FRAME void *teller(void *account)
{
	for (;; sleep_ns(100 * US))
		debit(account);
	return NULL;
}

static void object_locks(void)
{
	CHECK((accounts = calloc(ACCOUNTS, sizeof(pthread_mutex_t))));
	for (int i = 0; i < 3 * ACCOUNTS; i++)
		start_thread(teller, &accounts[i % ACCOUNTS]);
}

static pthread_mutex_t orders_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static FRAME void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(second);
}

REPEATING(ship, lock_both(&stock_lock, &orders_lock))
REPEATING(cancel, lock_both(&orders_lock, &stock_lock))

static void deadlock(void)
{
	pthread_barrier_init(&both_hold, NULL, 3);
	start_thread(ship, NULL);
	start_thread(cancel, NULL);
	pthread_barrier_wait(&both_hold);
	start_threads(3, front);
}

static FRAME void lock_files(const char *first, const char *second)
{
	int held = open(first, O_RDWR | O_CREAT, 0600),
	    wanted = open(second, O_RDWR | O_CREAT, 0600);

	CHECK(flock(held, LOCK_EX) == 0);
	while (flock(wanted, LOCK_EX | LOCK_NB) == 0 && flock(wanted, LOCK_UN) == 0)
		sleep_ns(MS);
	flock(wanted, LOCK_EX);
}

REPEATING(backup, lock_files("a.lock", "b.lock"))
REPEATING(restore, lock_files("b.lock", "a.lock"))

static void file_deadlock(void)
{
	start_process("backup", backup);
	start_process("restore", restore);
}

static pthread_mutex_t rest_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static atomic_int arrived;

static FRAME void stand_by(void)
{
	pthread_mutex_lock(&rest_lock);
	arrived++;
	pthread_cond_wait(&never, &rest_lock);
	pthread_mutex_unlock(&rest_lock);
}

REPEATING(spare, stand_by())

static FRAME void *lose_time(void *unused)
{
	uint64_t start_ns = now_ns();

	pthread_mutex_lock(&stock_lock);
	say("lost_ns", now_ns() - start_ns);
	return unused;
}

static void among_parked_threads(void)
{
	start_threads(200, spare);
	while (arrived < 200)
		sleep_ns(MS);
	pthread_mutex_lock(&rest_lock);
	pthread_mutex_unlock(&rest_lock);
	say_ready();
	await_go();
	pthread_mutex_lock(&stock_lock);

	pthread_t loser = start_thread(lose_time, NULL);

	sleep_ns(500 * MS);
	pthread_mutex_unlock(&stock_lock);
	pthread_join(loser, NULL);
}

static void idle_condition(void)
{
	start_threads(2, spare);
}

int main(int argc, char **argv)
{
	static const struct fault faults[] = {
		{ "hot_mutex", hot_mutex },
		{ "holder_asleep", holder_asleep },
		{ "holder_computing", holder_computing },
		{ "holder_asleep_and_computing", holder_asleep_and_computing },
		{ "holder_calling", holder_calling },
		{ "timed_mutex", timed_mutex },
		{ "pi_mutex", pi_mutex },
		{ "rwlock", rwlock },
		{ "semaphore", semaphore },
		{ "sysv_semaphore", sysv_semaphore },
		{ "file_lock", file_lock },
		{ "object_locks", object_locks },
		{ "deadlock", deadlock },
		{ "file_deadlock", file_deadlock },
		{ "among_parked_threads", among_parked_threads },
		{ "idle_condition", idle_condition },
		{},
	};

	return run_fault(argc, argv, faults);
}
