/* pricer SOCKET [SEEK_MS]: quotes prices. Now and then it must look in a slow archive. */
#include <stdlib.h>

#include "wire.h"

static useconds_t seek_us;

static void tape_seek(void)
{
	usleep(seek_us);
}

static void serve_prices(int client)
{
	uint32_t item;

	for (uint32_t quotes = 0; receive_number(client, &item); quotes++) {
		if (item % 4 == 0)
			tape_seek();
		if (!send_number(client, 1000 + item * 25 + quotes % 10))
			break;
	}
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 3)
		errx(2, "usage: pricer SOCKET [SEEK_MS]");
	seek_us = 1000 * (argc == 3 ? strtoul(argv[2], NULL, 10) : 60);

	int listener = listen_at(argv[1]);

	for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
		serve_prices(client);
	err(1, "cannot accept");
}
