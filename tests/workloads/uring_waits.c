/* uring_waits OPERATION [OPTION...]: after "go", does it through io_uring, one request at a time.
 */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "own_threads.h"

enum {
	BLOCK = 4096,
	ENTRIES = 8,
	ROUNDS = 30,
	LEAST_BLOCKED_NS = 80 * MS,
};

static struct io_uring_params layout;
static char *rings, **options;
static struct io_uring_sqe *entries;
static int ring, sockets[2];
static unsigned int enter_flags = IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP;
static _Alignas(BLOCK) char block[BLOCK];

#define RING_WORD(offset) ((_Atomic unsigned int *)(rings + (offset)))

static bool has_option(const char *name)
{
	for (char **option = options; *option; option++)
		if (strcmp(*option, name) == 0)
			return true;
	return false;
}

static void *map_ring(size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void set_up_ring(int file)
{
	layout.flags = has_option("sqpoll") ? IORING_SETUP_SQPOLL : 0;
	layout.sq_thread_idle = 1;
	CHECK((ring = (int)syscall(SYS_io_uring_setup, ENTRIES, &layout)) >= 0);
	rings = map_ring(layout.sq_off.array + ENTRIES * sizeof(int), IORING_OFF_SQ_RING);
	entries = map_ring(ENTRIES * sizeof(*entries), IORING_OFF_SQES);
	if (!has_option("registered"))
		return;

	struct io_uring_rsrc_update own = { .offset = -1U, .data = ring };

	CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &file, 1) == 0);
	CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_RING_FDS, &own, 1) == 1);
	ring = (int)own.offset;
	enter_flags |= IORING_ENTER_REGISTERED_RING;
}

static void submit(int opcode, int fd, int flags)
{
	unsigned int tail = *RING_WORD(layout.sq_off.tail), index = tail % ENTRIES;
	bool moves_data = opcode != IORING_OP_FSYNC;

	entries[index] = (struct io_uring_sqe){ .opcode = opcode,
						.flags = flags,
						.fd = fd,
						.addr = moves_data ? (uintptr_t)block : 0,
						.len = moves_data ? BLOCK : 0,
						.user_data = opcode };
	RING_WORD(layout.sq_off.array)[index] = index;
	*RING_WORD(layout.sq_off.tail) = tail + 1;
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, enter_flags, NULL, 0) >= 0);
}

static FRAME void complete(void)
{
	const struct io_uring_cqe *completions = (void *)(rings + layout.cq_off.cqes);
	_Atomic unsigned int *head = RING_WORD(layout.cq_off.head);

	while (*head == *RING_WORD(layout.cq_off.tail))
		syscall(SYS_io_uring_enter, ring, 0, 1, enter_flags, NULL, 0);
	CHECK((errno = -completions[*head % layout.cq_entries].res) <= 0);
	++*head;
}

static void *send_messages(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		sleep_ns(5 * MS);
		CHECK(write(sockets[1], "", 1) == 1);
	}
	return unused;
}

/* Each message makes it read the file. The wait for the next was submitted before that read. */
static FRAME void serve(int file)
{
	start_thread(send_messages, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		submit(IORING_OP_RECV, sockets[0], 0);
		submit(IORING_OP_READ, file, 0);
		complete();
		complete();
	}
	submit(IORING_OP_RECV, sockets[0], 0);
	submit(IORING_OP_READ, file, 0);
	complete();
}

/* A stall can use up the time that a disk's limit would have held it for, so it goes on for longer.
 */
static FRAME void use_disk(int file)
{
	bool syncs = has_option("fsync"), fixed = has_option("registered");
	int64_t blocked_ns = 0, longest_ns = 0;

	for (int round = 0; round < ROUNDS || blocked_ns - longest_ns < LEAST_BLOCKED_NS; round++) {
		CHECK(!syncs || pwrite(file, block, BLOCK, 0) == BLOCK);
		submit(syncs ? IORING_OP_FSYNC : IORING_OP_READ, fixed ? 0 : file,
		       fixed ? IOSQE_FIXED_FILE : 0);

		uint64_t start_ns = thread_blocked_ns();

		complete();

		int64_t ns = (int64_t)(thread_blocked_ns() - start_ns);

		blocked_ns += ns;
		longest_ns = ns > longest_ns ? ns : longest_ns;
	}
	say("blocked_ns", blocked_ns);
}

int main(int argc, char **argv)
{
	options = argv + (argc > 0);

	int file = open("table", O_RDWR | O_CREAT | (has_option("read") ? O_DIRECT : 0), 0600);

	CHECK(write(file, block, BLOCK) == BLOCK && fsync(file) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
	say_ready();
	await_go();
	set_up_ring(file);
	if (has_option("busy_ring"))
		submit(IORING_OP_RECV, sockets[0], 0);
	if (has_option("serve"))
		serve(file);
	else
		use_disk(file);
	puts("done");
	fflush(stdout);
	if (has_option("serve"))
		complete();
	pause();
}
