/* bare_ledger OBJECT: attaches those of its programs whose tracepoint exists, until SIGINT. */
#include <bpf/libbpf.h>
#include <signal.h>

#include "workload.h"

static void leave(int signal_number)
{
	(void)signal_number;
	_exit(0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	struct bpf_object *object = bpf_object__open(argv[1]);
	struct bpf_program *program;

	CHECK(object);
	bpf_object__for_each_program(program, object) {
		const char *tracepoint = strchr(bpf_program__section_name(program), '/') + 1;

		bpf_program__set_autoload(
			program, libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP) > 0);
	}
	CHECK(!bpf_object__load(object));
	bpf_object__for_each_program(program, object)
		CHECK(!bpf_program__autoload(program) || bpf_program__attach(program));
	signal(SIGINT, leave);
	puts("attached");
	fflush(stdout);
	for (;;)
		pause();
}
