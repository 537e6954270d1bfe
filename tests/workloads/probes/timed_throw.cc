// Exceptions that pass through a timed function, or end inside it. Input as for timed_calls.c.
#include <stdexcept>
#include <string>

#include <unistd.h>

namespace shop
{

__attribute__((noipa)) void validate(long order)
{
	std::string held(100, 'x');

	usleep(1000);
	if (order % 2 == 0)
		throw std::runtime_error(held);
}

__attribute__((noipa)) int recover(long order)
{
	try {
		validate(order);
	} catch (const std::runtime_error &) {
		return 1;
	}
	return 0;
}

} // namespace shop

int main()
{
	char line[64];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		long caught = 0, count = std::stol(std::string(line).substr(sizeof("throw")));

		for (long order = 0; order < count; order++)
			caught += shop::recover(order);
		printf("caught %ld\ndone\n", caught);
	}
}
