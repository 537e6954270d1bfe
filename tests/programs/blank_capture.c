/* blank_capture FILE: writes a capture with no rows, for tests/lib/synthetic.py to fill. */
#include "unit/lib/capture_builder.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		return EXIT_FAILURE;
	capture_destroy(builder_finish(builder_create(argv[1], NS_PER_S)));
	return EXIT_SUCCESS;
}
