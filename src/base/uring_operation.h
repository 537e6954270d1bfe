/* What an io_uring opcode does with its file. The BPF programs include this too. */
#pragma once

enum uring_operation {
	URING_NO_FILE_IO,
	URING_READ,
	URING_WRITE,
	URING_FSYNC,
	URING_RESIZE,
};

/* The numbers are those of enum io_uring_op, of which older headers have only some. */
static inline enum uring_operation uring_file_operation(unsigned int opcode)
{
	switch (opcode) {
	case 1:  /* READV */
	case 4:  /* READ_FIXED */
	case 22: /* READ */
	case 60: /* READV_FIXED */
		return URING_READ;
	case 2:  /* WRITEV */
	case 5:  /* WRITE_FIXED */
	case 23: /* WRITE */
	case 61: /* WRITEV_FIXED */
		return URING_WRITE;
	case 3: /* FSYNC */
	case 8: /* SYNC_FILE_RANGE */
		return URING_FSYNC;
	case 17: /* FALLOCATE */
	case 55: /* FTRUNCATE */
		return URING_RESIZE;
	default:
		return URING_NO_FILE_IO;
	}
}
