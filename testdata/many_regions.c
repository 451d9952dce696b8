// step1000 to step2999, of which stepN takes N % 4 page faults. all_steps calls each once, on the main thread and then
// on 4 new threads.
#include "fixture.h"

#include <pthread.h>

// clang-format off
#define TEN(each, n) \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
	each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each, n) \
	TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4) \
	TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
#define THOUSAND(each, n) \
	HUNDRED(each, n##0) HUNDRED(each, n##1) HUNDRED(each, n##2) HUNDRED(each, n##3) HUNDRED(each, n##4) \
	HUNDRED(each, n##5) HUNDRED(each, n##6) HUNDRED(each, n##7) HUNDRED(each, n##8) HUNDRED(each, n##9)
// clang-format on
#define DEFINE(n)                                                                                                      \
	static OPAQUE void step##n(void)                                                                               \
	{                                                                                                              \
		touch_pages(n % 4);                                                                                    \
		NO_TAIL_CALL();                                                                                        \
	}
#define CALL(n) step##n();

enum { THREADS = 4 };

static OPAQUE void touch_pages(long pages)
{
	touch(pages);
}

THOUSAND(DEFINE, 1)
THOUSAND(DEFINE, 2)

// NOLINTNEXTLINE(readability-function-size): a table of pointers could take faults of its own.
static OPAQUE void all_steps(void)
{
	THOUSAND(CALL, 1)
	THOUSAND(CALL, 2)
	NO_TAIL_CALL();
}

static void *run_thread(void *unused)
{
	warm_up();
	all_steps();
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	run_thread(NULL);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, run_thread, NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
