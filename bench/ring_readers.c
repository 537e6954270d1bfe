/*
 * ring_readers own|libbpf: fills and reads a BPF ring buffer with src/trace/ring.c or with libbpf's
 * reader. Prints the KiB that this made resident, and how many records one call then read from a
 * ring that held BATCH, while a new one came for each that was read.
 */
#include <bpf/bpf.h>

#include "bpf/map_changes.h"
#include "host/proc.h"
#include "trace/ring.h"
#include "workload.h"

#include "bpf/map_changes.skel.h"

enum {
	RING_BYTES = 32 << 20,
	RECORD_BYTES = 256,
	BATCH = 1000,
	MAX_REFILLS = 1000 * BATCH,
};

static int producer;
static long records_read, refills_left;
static struct ring own;
static struct ring_buffer *theirs;

/* A program that is attached to nothing, and writes one record each time it is run. */
static int load_producer(int map_fd)
{
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map_fd },
		{},
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, RECORD_BYTES - BPF_RINGBUF_HDR_SZ },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ringbuf_reserve },
		{ BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 3, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, BPF_RB_NO_WAKEUP },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ringbuf_submit },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "producer", "Dual MIT/GPL", code,
			     ARRAY_SIZE(code), NULL);
}

static void produce(int count)
{
	struct bpf_test_run_opts options = { .sz = sizeof(options) };

	while (count--)
		CHECK(bpf_prog_test_run_opts(producer, &options) == 0);
}

static void take_own(void *context, const struct record_header *record)
{
	(void)context;
	(void)record;
	records_read++;
	produce(refills_left-- > 0);
}

static int take_theirs(void *context, void *record, size_t size)
{
	(void)size;
	take_own(context, record);
	return 0;
}

static long read_batch(long refills)
{
	produce(BATCH);
	records_read = 0;
	refills_left = refills;
	if (theirs)
		ring_buffer__consume(theirs);
	else
		ring_read(&own, take_own, NULL);
	return records_read;
}

int main(int argc, char **argv)
{
	int map_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, RING_BYTES, NULL);
	/* Never loaded: it only lends the struct bpf_map that ring_init() wants. */
	struct map_changes_bpf *bpf = map_changes_bpf__open();
	struct proc_status before, after;

	CHECK(argc == 2 && map_fd >= 0 && bpf && !bpf_map__reuse_fd(bpf->maps.changes, map_fd));
	CHECK((producer = load_producer(map_fd)) >= 0);
	CHECK(proc_read_status(PROC_SELF, &before));
	if (strcmp(argv[1], "libbpf") == 0)
		CHECK(theirs = ring_buffer__new(map_fd, take_theirs, NULL, NULL));
	else
		CHECK(!ring_init(&own, bpf->maps.changes, RECORD_BYTES));
	for (int bytes = 0; bytes < RING_BYTES; bytes += BATCH * RECORD_BYTES)
		CHECK(read_batch(0) == BATCH);
	CHECK(proc_read_status(PROC_SELF, &after));
	printf("%lu %ld\n", (after.resident_bytes - before.resident_bytes) >> 10,
	       read_batch(MAX_REFILLS));
	return 0;
}
