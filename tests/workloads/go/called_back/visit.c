void onVisit(int way); /* in main.go */

/* Its frame's size is not constant, so its unwind rule needs the frame pointer. */
__attribute__((noinline)) int visit_one(int way)
{
	volatile char room[way + 16];

	room[0] = 1;
	onVisit(way);
	return room[0];
}

__attribute__((noinline)) int visit_all(int way)
{
	return visit_one(way) + 1;
}
