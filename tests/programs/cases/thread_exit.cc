#include "../case.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t ready;

TRACED void cleanup(void *text)
{
	puts(static_cast<const char *>(text));
}

struct Guard {
	__attribute__((always_inline)) ~Guard()
	{
		cleanup(const_cast<char *>("destructor"));
	}
};

TRACED void inner(bool exits)
{
	if (exits)
		pthread_exit(&ready);
	sem_post(&ready);
	for (;;)
		pause();
}

TRACED void outer(bool exits)
{
	Guard guard;

	inner(exits);
}

TRACED void *body(void *exits)
{
	pthread_cleanup_push(cleanup, const_cast<char *>("handler"));
	outer(exits != nullptr);
	pthread_cleanup_pop(0);
	return nullptr;
}

int main()
{
	pthread_t thread;
	void *result;

	sem_init(&ready, 0, 0);
	pthread_create(&thread, nullptr, body, &ready);
	pthread_join(thread, &result);
	CHECK(result == &ready);
	pthread_create(&thread, nullptr, body, nullptr);
	sem_wait(&ready);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	CHECK(result == PTHREAD_CANCELED);
	EXPECT("body/outer/inner", 2);
	EXPECT("body/outer/cleanup", 2);
	EXPECT("body/cleanup", 2);
	return 0;
}
