/*
 * shop SOCKET PRICER_SOCKET: sells from a stock whose prices a background thread keeps fresh.
 * It uses little CPU, yet some orders take 60 ms. `./dev demo` shows why.
 */
#include <pthread.h>

#include "wire.h"

enum {
	FRONT_THREADS = 32
};

static struct {
	uint32_t price, sold;
} stock[ITEM_COUNT];
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t check_stock(uint32_t item)
{
	pthread_mutex_lock(&stock_lock);

	uint32_t price = stock[item].price;

	stock[item].sold++;
	pthread_mutex_unlock(&stock_lock);
	return price;
}

static uint32_t sign_receipt(uint32_t price)
{
	uint32_t signature = price;

	for (int round = 0; round < 100000; round++)
		signature = (signature ^ signature >> 15) * 2654435761U + 1;
	return signature;
}

static void handle_order(int customer, uint32_t item)
{
	send_number(customer, sign_receipt(check_stock(item % ITEM_COUNT)));
}

static void *front(void *listener)
{
	uint32_t item;

	pthread_setname_np(pthread_self(), "front");
	for (int customer; (customer = accept(*(int *)listener, NULL, NULL)) >= 0; close(customer))
		while (receive_number(customer, &item))
			handle_order(customer, item);
	err(1, "cannot accept");
}

static uint32_t fetch_price(int pricer, uint32_t item)
{
	uint32_t price;

	if (!send_number(pricer, item) || read(pricer, &price, sizeof(price)) != sizeof(price))
		errx(1, "the pricer is gone");
	return price;
}

static void *reprice(void *pricer_path)
{
	int pricer = connect_to(pricer_path);

	pthread_setname_np(pthread_self(), "reprice");
	for (uint32_t item = 0;; item = (item + 1) % ITEM_COUNT) {
		pthread_mutex_lock(&stock_lock);
		stock[item].price = fetch_price(pricer, item);
		pthread_mutex_unlock(&stock_lock);
		usleep(20000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: shop SOCKET PRICER_SOCKET");

	int listener = listen_at(argv[1]);

	for (int i = 0; i < FRONT_THREADS; i++)
		if (pthread_create(&thread, NULL, front, &listener))
			errx(1, "cannot start a thread");
	if (pthread_create(&thread, NULL, reprice, argv[2]))
		errx(1, "cannot start a thread");
	pthread_join(thread, NULL);
}
