/* uring_server PORT: answers HTTP requests after 30 ms. It reads and writes only by io_uring. */
#include <arpa/inet.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

struct uring {
	int fd;
	struct io_uring_params params;
	char *rings;
	struct io_uring_sqe *entry;
};

/* With one entry, every index into the submission queue is 0. */
static int transfer(struct uring *uring, int opcode, int fd, const void *bytes, size_t size)
{
	const struct io_cqring_offsets *done = &uring->params.cq_off;
	unsigned int *head = (void *)(uring->rings + done->head);
	const struct io_uring_cqe *results = (void *)(uring->rings + done->cqes);

	*uring->entry = (struct io_uring_sqe){
		.opcode = opcode, .fd = fd, .addr = (size_t)bytes, .len = size
	};
	++*(unsigned int *)(uring->rings + uring->params.sq_off.tail);
	if (syscall(SYS_io_uring_enter, uring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
		exit(1);
	return results[(*head)++ % uring->params.cq_entries].res;
}

int main(int argc, char **argv)
{
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(argc > 1 ? strtol(argv[1], NULL, 10) : 0),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	struct uring uring = {};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	char request[4096];

	uring.fd = (int)syscall(SYS_io_uring_setup, 1, &uring.params);
	if (uring.fd < 0 || listener < 0 ||
	    bind(listener, (const void *)&address, sizeof(address)) || listen(listener, 16))
		return perror("uring_server"), 1;
	uring.rings =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, uring.fd, IORING_OFF_SQ_RING);
	uring.entry =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, uring.fd, IORING_OFF_SQES);
	puts("ready");
	fflush(stdout);
	for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
		while (transfer(&uring, IORING_OP_RECV, client, request, sizeof(request)) > 0) {
			usleep(30 * 1000);
			transfer(&uring, IORING_OP_SEND, client, reply, sizeof(reply) - 1);
		}
	}
	return 1;
}
