/*
 * What the test containers run. The servers answer a byte with a byte, on one port.
 *
 *	back			sleeps in look_up_stock for each request
 *	front ADDRESS		asks that back end for each request
 *	client ADDRESS COUNT	makes so many requests, and says how long they took
 *	grind			computes for ever
 *	scan FILE		reads through a mapping of the file for ever
 *	rest			sleeps for ever
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "../workload.h"

#define PORT 8000
#define PAGE 4096

static int connect_to(const char *host)
{
	struct sockaddr_in address = { AF_INET, htons(PORT), { inet_addr(host) }, {} };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	return fd;
}

static FRAME void call(int fd)
{
	char byte = '?';

	CHECK(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
}

static FRAME void look_up_stock(const char *unused)
{
	(void)unused;
	sleep_ns(20 * MS);
}

static FRAME void ask_back_end(const char *host)
{
	int fd = connect_to(host);

	call(fd);
	close(fd);
}

static FRAME void serve(void (*handle)(const char *), const char *argument)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	char byte;

	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(listen(listener, 8) == 0);
	say_ready();
	for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
		if (read(fd, &byte, 1) != 1)
			continue;
		handle(argument);
		CHECK(write(fd, &byte, 1) == 1);
	}
}

static void run_client(const char *host, int count)
{
	uint64_t start_ns = now_ns();

	for (int i = 0; i < count; i++)
		ask_back_end(host);
	say("ns", now_ns() - start_ns);
}

static FRAME void grind(void)
{
	for (say_ready();;)
		spin_ns(10 * MS);
}

static FRAME void scan(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);
	const volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	CHECK(bytes != MAP_FAILED);
	for (int pass = 0;; pass++) {
		for (off_t at = 0; at < size; at += PAGE)
			(void)bytes[at];
		/* From now on, only a limit on memory can make it fault. */
		if (!pass)
			say_ready();
		sleep_ns(100 * MS);
	}
}

static FRAME void rest(void)
{
	for (say_ready();;)
		sleep_ns(20 * MS);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "rest";

	name_thread(mode);
	if (!strcmp(mode, "back"))
		serve(look_up_stock, NULL);
	else if (!strcmp(mode, "front"))
		serve(ask_back_end, argv[2]);
	else if (!strcmp(mode, "client"))
		run_client(argv[2], (int)strtol(argv[3], NULL, 10));
	else if (!strcmp(mode, "grind"))
		grind();
	else if (!strcmp(mode, "scan"))
		scan(argv[2]);
	else
		rest();
	return 0;
}
