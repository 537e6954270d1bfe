/*
 * One thread for each kind of thing that can be waited on, named after it. All are asleep before
 * "ready". At "go" the main thread ends each wait that can be ended, and closes the descriptors.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

pthread_mutex_t plain_lock = PTHREAD_MUTEX_INITIALIZER, pi_lock, robust_lock, parking_lock;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;

static int listener, outbound, accepted, unix_client, unix_server, polled[2], watched[2],
	pipe_ends[2];
static pthread_t parked;
static pid_t child;
static atomic_size_t ended_waits;

static void read_byte(int fd)
{
	char byte;

	CHECK(read(fd, &byte, 1) == 1);
	close(fd);
}

static void on_listener(void)
{
	accept(listener, NULL, NULL);
}
static void on_outbound(void)
{
	read_byte(outbound);
}
static void on_accepted(void)
{
	read_byte(polled[1]);
}
static void on_unix(void)
{
	read_byte(unix_client);
}
static void on_pipe(void)
{
	read_byte(pipe_ends[0]);
}
static void on_poll(void)
{
	poll(&(struct pollfd){ .fd = polled[0], .events = POLLIN }, 1, 600000);
}
static void on_plain(void)
{
	pthread_mutex_lock(&plain_lock);
}
static void on_pi(void)
{
	pthread_mutex_lock(&pi_lock);
}
static void on_robust(void)
{
	pthread_mutex_lock(&robust_lock);
}
static void on_reading(void)
{
	pthread_rwlock_rdlock(&table_lock);
}
static void on_writing(void)
{
	pthread_rwlock_wrlock(&table_lock);
}
static void on_join(void)
{
	pthread_join(parked, NULL);
}
static void on_child(void)
{
	waitpid(child, NULL, 0);
}
static void on_flock(void)
{
	flock(open("locked", O_RDONLY), LOCK_EX);
}

static void on_condition(void)
{
	pthread_mutex_lock(&parking_lock);
	pthread_cond_wait(&never_signalled, &parking_lock);
}

static void on_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, watched[0], &event) == 0);
	epoll_wait(epoll, &event, 1, -1);
}

static struct waiter {
	const char *name;
	void (*wait)(void);
	volatile pid_t tid;
} waiters[] = {
	{ "condition", on_condition, 0 }, { "listener", on_listener, 0 },
	{ "outbound", on_outbound, 0 },   { "accepted", on_accepted, 0 },
	{ "unix", on_unix, 0 },           { "pipe", on_pipe, 0 },
	{ "poll", on_poll, 0 },           { "epoll", on_epoll, 0 },
	{ "plain", on_plain, 0 },         { "pi", on_pi, 0 },
	{ "robust", on_robust, 0 },       { "reading", on_reading, 0 },
	{ "writing", on_writing, 0 },     { "join", on_join, 0 },
	{ "child", on_child, 0 },         { "flock", on_flock, 0 },
};

static void *run_waiter(void *argument)
{
	struct waiter *waiter = argument;

	name_thread(waiter->name);
	waiter->tid = gettid();
	waiter->wait();
	ended_waits++;
	return NULL;
}

static void await_sleep(const struct waiter *waiter)
{
	for (char state = 'R'; state != 'S'; sleep_ns(MS)) {
		char path[64], line[512];

		snprintf(path, sizeof(path), "/proc/self/task/%d/stat", waiter->tid);

		FILE *file = fopen(path, "r");

		if (file && fgets(line, sizeof(line), file))
			state = strrchr(line, ')')[2];
		if (file)
			fclose(file);
	}
}

/* Makes both ends of a connection, and returns the listener. */
static int connect_through(struct sockaddr *address, socklen_t size, int *client, int *server)
{
	int fd = socket(address->sa_family, SOCK_STREAM, 0);

	CHECK(bind(fd, address, size) == 0 && listen(fd, 4) == 0);
	CHECK(getsockname(fd, address, &size) == 0);
	*client = socket(address->sa_family, SOCK_STREAM, 0);
	CHECK(connect(*client, address, size) == 0 && (*server = accept(fd, NULL, NULL)) >= 0);
	return fd;
}

static int connect_tcp(const char *figure, int *client, int *server)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = connect_through((struct sockaddr *)&address, sizeof(address), client, server);

	say(figure, ntohs(address.sin_port));
	return fd;
}

static void take_locks(void)
{
	pthread_mutexattr_t inheriting, robust;

	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&pi_lock, &inheriting);
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust_lock, &robust);
	pthread_mutex_lock(&plain_lock);
	pthread_mutex_lock(&pi_lock);
	pthread_mutex_lock(&robust_lock);
	pthread_rwlock_wrlock(&table_lock);
}

static void start_child_with_file_lock(void)
{
	int locked[2];

	CHECK(pipe(locked) == 0 && (child = fork()) >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		CHECK(flock(open("locked", O_RDONLY | O_CREAT, 0600), LOCK_EX) == 0);
		CHECK(write(locked[1], "", 1) == 1);
		pause();
	}
	read_byte(locked[0]);
	say("child", child);
}

/* Whether write() itself delivered the byte. A real-time thread keeps ksoftirqd off its CPU. */
static bool send_and_see_arrive(int sender, int receiver)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);
	int copy = dup(receiver);

	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	CHECK(write(sender, "", 1) == 1);
	CHECK(getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &size) == 0);
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	close(copy);
	return info.tcpi_bytes_received;
}

int main(void)
{
	struct sockaddr_un path = { .sun_family = AF_UNIX, .sun_path = "service.sock" };

	name_thread("main");
	start_child_with_file_lock();
	listener = connect_tcp("port", &outbound, &accepted);
	connect_tcp("polled_port", &polled[0], &polled[1]);
	connect_tcp("watched_port", &watched[0], &watched[1]);
	connect_through((struct sockaddr *)&path, sizeof(path), &unix_client, &unix_server);
	CHECK(pipe(pipe_ends) == 0);
	take_locks();
	for (size_t i = 0; i < sizeof(waiters) / sizeof(waiters[0]); i++) {
		pthread_t thread = start_thread(run_waiter, &waiters[i]);

		parked = i ? parked : thread;
		await_sleep(&waiters[i]);
	}
	puts("done");
	say_ready();

	await_go();
	sleep_ns(5 * MS);

	say("deferred_outbound", !send_and_see_arrive(accepted, outbound));
	say("deferred_epoll", !send_and_see_arrive(watched[1], watched[0]));
	CHECK(write(unix_server, "", 1) == 1 && write(pipe_ends[1], "", 1) == 1);
	puts("done");
	while (ended_waits < 4)
		sleep_ns(MS);
	say_ready();
	pause();
}
