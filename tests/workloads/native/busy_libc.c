/* Computes in many parts of the C library, and through the stubs that lead there. */
#include <regex.h>

#include "../workload.h"

static int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

FRAME static void sort_numbers(void)
{
	char *texts[64];

	for (int i = 0; i < 64; i++)
		CHECK(asprintf(&texts[i], "%f %d", strtod("1.25e3", NULL) * (i * 7 % 64), i) > 0);
	qsort(texts, 64, sizeof(*texts), compare);
	for (int i = 0; i < 64; i++)
		free(texts[i]);
}

FRAME static void match_text(void)
{
	regex_t pattern;

	CHECK(!regcomp(&pattern, "([a-z]+ )*[0-9]{2,4}", REG_EXTENDED));
	CHECK(!regexec(&pattern, "some words and then 1234", 0, NULL, 0));
	regfree(&pattern);
}

FRAME static void call_stubs(void)
{
	for (int i = 0; i < 100000; i++)
		CHECK(labs(i) == i);
}

int main(int argc, char **argv)
{
	while (thread_cpu_ns() < 400 * MS) {
		if (argc > 1 && !strcmp(argv[1], "stubs")) {
			call_stubs();
			continue;
		}
		/* Reading that clock is a system call, which must get next to no samples. */
		for (int i = 0; i < 100; i++) {
			sort_numbers();
			match_text();
		}
	}
	return 0;
}
