/* Planted faults other than locks, and a healthy server. Files go in the working directory. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fault.h"

static struct sockaddr_in backend_address;
static int listener;

static FRAME void scan_table(void)
{
	usleep(20000);
}

static FRAME void *session(void *socket)
{
	int fd = (int)(intptr_t)socket;

	for (char byte; read(fd, &byte, 1) == 1 && (scan_table(), write(fd, &byte, 1) == 1);)
		;
	close(fd);
	return NULL;
}

REPEATING(backend,
	  pthread_detach(start_thread(session, (void *)(intptr_t)accept(listener, NULL, NULL))))

static void start_backend(void)
{
	listener = listen_on_loopback(&backend_address);
	say("port", ntohs(backend_address.sin_port));
	say("backend", start_process("backend", backend));
}

static FRAME void ask_backend(int fd)
{
	char byte = 0;

	CHECK(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
}

static FRAME void *caller(void *unused)
{
	name_thread("caller");
	for (int fd = connect_to(&backend_address);;)
		ask_backend(fd);
	return unused;
}

static void slow_backend(void)
{
	start_backend();
	start_threads(2, caller);
}

/* A queue of descriptors: a pool of connections in one fault, and of clients in the server. */
static pthread_mutex_t shelf_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t shelf_filled = PTHREAD_COND_INITIALIZER;
static int shelf[256], shelved;

static FRAME int take_one(void)
{
	pthread_mutex_lock(&shelf_lock);
	while (!shelved)
		pthread_cond_wait(&shelf_filled, &shelf_lock);

	int fd = shelf[--shelved];

	pthread_mutex_unlock(&shelf_lock);
	return fd;
}

static FRAME void leave_one(int fd)
{
	pthread_mutex_lock(&shelf_lock);
	shelf[shelved++] = fd;
	pthread_mutex_unlock(&shelf_lock);
	pthread_cond_signal(&shelf_filled);
}

static FRAME void show_page(void)
{
	int fd = take_one();

	ask_backend(fd);
	leave_one(fd);
	sleep_ns(MS);
}

REPEATING(handler, show_page())

static void exhausted_pool(void)
{
	start_backend();
	for (int i = 0; i < 2; i++)
		leave_one(connect_to(&backend_address));
	start_threads(8, handler);
}

/* The same wait, in the same function, as that for the pool. */
static FRAME void serve_one(void)
{
	int fd = take_one();
	char byte;

	if (read(fd, &byte, 1) == 1)
		CHECK(write(fd, &byte, 1) == 1);
	close(fd);
}

static FRAME void visit(void)
{
	int fd = connect_to(&backend_address);

	ask_backend(fd);
	close(fd);
}

static FRAME void watch_descriptors(void)
{
	struct epoll_event event;
	int fd = epoll_create1(0);

	epoll_wait(fd, &event, 1, 100);
	close(fd);
}

REPEATING(server, serve_one())
REPEATING(acceptor, leave_one(accept(listener, NULL, NULL)))
REPEATING(looper, watch_descriptors())
REPEATING(pacer, usleep(100000))
REPEATING(visitor, (visit(), usleep(20000)))

static void healthy_server(void)
{
	listener = listen_on_loopback(&backend_address);
	start_process("visitor", visitor);
	start_threads(8, server);
	start_thread(acceptor, NULL);
	start_thread(looper, NULL);
	start_thread(pacer, NULL);
}

/* The listener never accepts, so the two that have a connection wait for good. */
static void stuck_pool(void)
{
	listener = listen_on_loopback(&backend_address);
	for (int i = 0; i < 2; i++)
		leave_one(connect_to(&backend_address));
	start_threads(8, handler);
}

static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed[2] = { PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER };
static int turn;

static inline __attribute__((always_inline)) void swap_turns(int own)
{
	pthread_mutex_lock(&turn_lock);
	turn = !own;
	pthread_cond_signal(&turn_changed[!own]);
	while (turn != own)
		pthread_cond_wait(&turn_changed[own], &turn_lock);
	pthread_mutex_unlock(&turn_lock);
}

static FRAME void await_helper(void)
{
	swap_turns(0);
}

static FRAME void await_order(void)
{
	swap_turns(1);
}

REPEATING(asker, (spin_ns(2 * MS), await_helper()))
REPEATING(helper, (scan_table(), await_order()))

static void slow_helper(void)
{
	start_thread(asker, NULL);
	start_thread(helper, NULL);
}

static FRAME void *subscriber(void *unused)
{
	char byte;

	name_thread("subscriber");
	CHECK(read(connect_to(&backend_address), &byte, 1) == 1);
	return unused;
}

static void idle_subscribers(void)
{
	listener = listen_on_loopback(&backend_address);
	start_threads(8, subscriber);
	start_threads(4, server);
	start_thread(pacer, NULL);
}

static FRAME void try_again_later(void)
{
	usleep(20000);
}

/* A sleep in the midst of a request, told from a timer's only by where the thread rests. */
static FRAME void serve_slowly(void)
{
	int fd = accept(listener, NULL, NULL);
	char byte;

	CHECK(read(fd, &byte, 1) == 1);
	try_again_later();
	CHECK(write(fd, &byte, 1) == 1);
	close(fd);
}

REPEATING(retrier, serve_slowly())

static void retry_sleep(void)
{
	listener = listen_on_loopback(&backend_address);
	start_process("visitor", visitor);
	start_thread(retrier, NULL);
	start_threads(4, pacer);
}

static int file;

/* A fast disk answers in microseconds, less than a busy machine takes to find the thread a CPU. */
static void skip_the_run_queue(void)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
}

static FRAME void log_line(void)
{
	static const char line[16384];

	CHECK(pwrite(file, line, sizeof(line), 0) > 0 && fsync(file) == 0);
}

REPEATING(logger, log_line())

static void fsync_logging(void)
{
	CHECK((file = open("audit.log", O_WRONLY | O_CREAT, 0600)) >= 0);
	skip_the_run_queue();
	start_thread(logger, NULL);
}

enum {
	INDEX_SIZE = 4 << 20,
	STRIDE = 64 << 10,
};

static FRAME void look_up(const volatile char *index)
{
	for (size_t at = 0; at < INDEX_SIZE; at += STRIDE)
		(void)index[at];
}

static void evict_and_look_up(void)
{
	char *index = mmap(NULL, INDEX_SIZE, PROT_READ, MAP_SHARED, file, 0);

	CHECK(index != MAP_FAILED && madvise(index, INDEX_SIZE, MADV_RANDOM) == 0);
	look_up(index);
	munmap(index, INDEX_SIZE);
	posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

REPEATING(searcher, evict_and_look_up())

static void major_faults(void)
{
	static char block[STRIDE] = { 1 };

	CHECK((file = open("index.db", O_RDWR | O_CREAT, 0600)) >= 0);
	for (size_t at = 0; at < INDEX_SIZE; at += STRIDE)
		CHECK(write(file, block, sizeof(block)) == sizeof(block));
	CHECK(fsync(file) == 0);
	skip_the_run_queue();
	start_thread(searcher, NULL);
}

static int ends[2];
static char chunk[4096];

static FRAME void emit_record(void)
{
	CHECK(write(ends[1], chunk, sizeof(chunk)) > 0);
}

static FRAME void ship_record(void)
{
	CHECK(read(ends[0], chunk, sizeof(chunk)) > 0);
	usleep(10000);
}

REPEATING(emitter, emit_record())
REPEATING(shipper, ship_record())

static void full_pipe(void)
{
	CHECK(pipe(ends) == 0);
	start_process("shipper", shipper);
	start_thread(emitter, NULL);
}

static FRAME void *resize(void *unused)
{
	usleep(50000);
	return unused;
}

static FRAME void make_thumbnail(void)
{
	waitpid(start_process("convert", resize), NULL, 0);
}

static FRAME void fan_out(void)
{
	pthread_join(start_thread(resize, NULL), NULL);
}

REPEATING(uploader, make_thumbnail())
REPEATING(gatherer, fan_out())

static void waited_child(void)
{
	start_thread(uploader, NULL);
}

static void joined_thread(void)
{
	start_thread(gatherer, NULL);
}

static FRAME void crunch(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static FRAME void doze(void)
{
	usleep(10000);
}

REPEATING(cruncher, crunch())
REPEATING(dozer, doze())

static void saturation(void)
{
	pin_to_cpu(sched_getcpu());
	start_threads(3, cruncher);
}

static void one_spinner(void)
{
	start_thread(cruncher, NULL);
}

static void sleeper_beside_spinner(void)
{
	pin_to_cpu(sched_getcpu());
	start_thread(cruncher, NULL);
	start_thread(dozer, NULL);
}

int main(int argc, char **argv)
{
	static const struct fault faults[] = {
		{ "slow_backend", slow_backend },
		{ "exhausted_pool", exhausted_pool },
		{ "healthy_server", healthy_server },
		{ "stuck_pool", stuck_pool },
		{ "slow_helper", slow_helper },
		{ "idle_subscribers", idle_subscribers },
		{ "retry_sleep", retry_sleep },
		{ "fsync_logging", fsync_logging },
		{ "major_faults", major_faults },
		{ "full_pipe", full_pipe },
		{ "waited_child", waited_child },
		{ "joined_thread", joined_thread },
		{ "saturation", saturation },
		{ "one_spinner", one_spinner },
		{ "sleeper_beside_spinner", sleeper_beside_spinner },
		{},
	};

	return run_fault(argc, argv, faults);
}
