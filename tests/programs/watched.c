/* Changes variables between calls. With -DLIBRARY, it is a library that has one. */
#include <dlfcn.h>
#include <pthread.h>

#ifdef LIBRARY
int loaded = 1;
#else
static unsigned char level = 200;
float ratio = 1;
long counter;
char table[100];

__attribute__((noinline)) void step(void)
{
	__asm__ volatile("" ::: "memory");
}

static void *count(void *nothing)
{
	counter = -5000000000;
	step();
	return nothing;
}

int main(int argc, char **argv)
{
	void *library = dlopen(argv[argc - 1], RTLD_NOW);
	pthread_t thread;

	step();
	level++;
	step();
	ratio = 0.5F;
	*(int *)dlsym(library, "loaded") = 2;
	step();
	dlclose(library);
	step();
	pthread_create(&thread, 0, count, 0);
	return pthread_join(thread, 0);
}
#endif
