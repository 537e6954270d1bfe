/* agent_load MODE NUMBER: what the agent is tested and soaked with. It runs until it is killed. */
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fault.h"
#include "own_threads.h"

static long number;
static int there[2], back[2];

static pthread_mutex_t till_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t hold_ns;

static FRAME void *hold_till(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		pthread_mutex_lock(&till_lock);
		CHECK(write(back[1], &byte, 1) == 1);
		sleep_ns(hold_ns);
		pthread_mutex_unlock(&till_lock);
	}
	return unused;
}

static FRAME uint64_t wait_for_till(uint64_t ns)
{
	char byte = 0;

	hold_ns = ns;
	CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);

	uint64_t start = thread_blocked_ns();

	pthread_mutex_lock(&till_lock);
	pthread_mutex_unlock(&till_lock);
	return thread_blocked_ns() - start;
}

/* Computes for 600 ms, then waits for a lock: NUMBER times briefly, and once for over a second. */
static void known(void)
{
	uint64_t lock_ns = 0;

	name_thread("known");
	outrank_bystanders();
	start_thread(hold_till, NULL);
	await_go();

	uint64_t start = now_ns() - thread_queued_ns();

	while (now_ns() - thread_queued_ns() - start < 600 * MS)
		spin_ns(MS);
	say("running_ns", now_ns() - thread_queued_ns() - start);
	for (long i = 0; i < number; i++)
		lock_ns += wait_for_till(100 * MS);
	say("lock_ns", lock_ns + wait_for_till(1200 * MS));
}

/* Waits NUMBER times for a lock that is held through a sleep of 30 ms. */
static void quiet(void)
{
	uint64_t lock_ns = 0;

	name_thread("quiet");
	start_thread(hold_till, NULL);
	await_go();
	for (long i = 0; i < number; i++)
		lock_ns += wait_for_till(30 * MS);
	say("lock_ns", lock_ns);
}

static void start_short_process(long serial)
{
	pid_t child = fork();
	char name[16];

	CHECK(child >= 0);
	if (!child) {
		snprintf(name, sizeof(name), "job-%ld", serial);
		name_thread(name);
		_exit(0);
	}
}

/* For each line of input, NUMBER short processes, no two of one name. */
static void burst(void)
{
	char line[16];

	outrank_bystanders();
	for (long serial = 0; fgets(line, sizeof(line), stdin);) {
		for (long i = 0; i < number; i++)
			start_short_process(serial++);
		while (wait(NULL) > 0)
			;
		puts("done");
		fflush(stdout);
	}
}

/* NUMBER short processes a second. */
static void churn(void)
{
	for (long serial = 0;; serial++) {
		start_short_process(serial);
		wait(NULL);
		sleep_ns(SECOND / number);
	}
}

REPEATING(parked, pause())
REPEATING(ticker, sleep_ns(SECOND))

static void *run_daemon(void *unused)
{
	start_threads(8, parked);
	start_thread(ticker, NULL);
	for (;;)
		pause();
	return unused;
}

/* NUMBER processes of ten threads each, one of which wakes every second. */
static void daemons(void)
{
	char name[32];

	for (long i = 0; i < number; i++) {
		snprintf(name, sizeof(name), "daemon-%ld", i);
		start_process(name, run_daemon);
	}
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		CHECK(write(back[1], &byte, 1) == 1);
	return unused;
}

/* NUMBER context switches a second, between two threads on one CPU. */
static void switches(void)
{
	char byte = 0;

	name_thread("switches");
	outrank_bystanders();
	pin_to_cpu(sched_getcpu());
	start_thread(echo, NULL);
	for (uint64_t due = now_ns();;) {
		for (long trips = number / 2 / 1000; trips > 0; trips--)
			CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);

		uint64_t now = now_ns();

		due += MS;
		if (due > now)
			sleep_ns(due - now);
	}
}

/* Shared with the clients' process. */
static struct shop {
	struct sockaddr_in address;
	atomic_bool closing;
	_Atomic uint64_t requests, client_ns, server_ns, lock_ns;
} * shop;
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static int shop_listener;

static FRAME void check_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_mutex_unlock(&stock_lock);
}

static FRAME void *serve_shop(void *unused)
{
	int fd = accept(shop_listener, NULL, NULL);

	for (char byte; read(fd, &byte, 1) == 1;) {
		uint64_t start = now_ns();

		check_stock();
		shop->lock_ns += now_ns() - start;
		sleep_ns(20 * MS);
		shop->server_ns += now_ns() - start;
		CHECK(write(fd, &byte, 1) == 1);
	}
	close(fd);
	return unused;
}

static void *visit_shop(void *unused)
{
	int fd = connect_to(&shop->address);

	for (char byte = 'x'; !shop->closing; shop->requests++) {
		uint64_t start = now_ns();

		CHECK(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
		shop->client_ns += now_ns() - start;
		sleep_ns(20 * MS);
	}
	close(fd);
	return unused;
}

static void *run_clients(void *unused)
{
	pthread_t threads[number];

	for (long i = 0; i < number; i++)
		threads[i] = start_thread(visit_shop, NULL);
	for (long i = 0; i < number; i++)
		pthread_join(threads[i], NULL);
	return unused;
}

/* Every tenth time for ever longer, so as to stand out from any stall of the machine. */
static FRAME void *restock(void *unused)
{
	for (uint64_t turn = 1; !shop->closing; turn++) {
		pthread_mutex_lock(&stock_lock);
		sleep_ns(turn % 10 ? 600 * MS : (2 * SECOND) << (turn / 10 - 1));
		pthread_mutex_unlock(&stock_lock);
		sleep_ns(50 * MS);
	}
	return unused;
}

/* A server of NUMBER threads. Three lines of input start its clients, then a fault, then end both.
 */
static void run_shop(void)
{
	shop = mmap(NULL, sizeof(*shop), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shop != MAP_FAILED);
	name_thread("shop");
	outrank_bystanders();
	await_go();
	shop_listener = listen_on_loopback(&shop->address);

	pid_t clients = start_process("clients", run_clients);

	start_threads((int)number, serve_shop);
	await_go();
	start_thread(restock, NULL);
	await_go();
	shop->closing = true;
	CHECK(waitpid(clients, NULL, 0) == clients);
	say("port", ntohs(shop->address.sin_port));
	say("requests", shop->requests);
	say("client_ns", shop->client_ns);
	say("server_ns", shop->server_ns);
	say("lock_ns", shop->lock_ns);
}

enum {
	RUNNERS = 200
};

static sem_t batons[RUNNERS + 1];

static FRAME void *pass_baton(void *from)
{
	sem_t *own = from;

	for (;;)
		if (!sem_wait(own))
			sem_post(own + 1);
	return NULL;
}

/* NUMBER context switches a second, among threads that all wait nearly all the time. */
static void relay(void)
{
	name_thread("relay");
	pin_to_cpu(sched_getcpu());
	for (int i = 0; i <= RUNNERS; i++)
		sem_init(&batons[i], 0, 0);
	for (int i = 0; i < RUNNERS; i++)
		start_thread(pass_baton, &batons[i]);
	await_go();
	for (uint64_t due = now_ns();;) {
		sem_post(&batons[0]);
		TEMP_FAILURE_RETRY(sem_wait(&batons[RUNNERS]));

		uint64_t now = now_ns();

		due += RUNNERS * SECOND / number;
		if (due > now)
			sleep_ns(due - now);
	}
}

static FRAME void compute(void)
{
	for (;;)
		spin_ns(MS);
}

int main(int argc, char **argv)
{
	static const struct fault modes[] = {
		{ "known", known },       { "burst", burst },
		{ "churn", churn },       { "daemons", daemons },
		{ "switches", switches }, { "compute", compute },
		{ "shop", run_shop },     { "quiet", quiet },
		{ "relay", relay },       {},
	};
	const struct fault *mode = modes;

	while (argc > 1 && mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	CHECK(argc > 1 && mode->name);
	number = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	CHECK(!pipe(there) && !pipe(back));
	say_ready();
	mode->plant();
	puts("done");
	fflush(stdout);
	for (;;)
		pause();
}
