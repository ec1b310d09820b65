/* Cooperative threads of GNU Pth, which yield from inside a comparison of qsort. */
#include <pth.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	THREADS = 4,
	COUNT = 200
};

static int compare(const void *a, const void *b)
{
	pth_yield(NULL);
	return *(const int *)a - *(const int *)b;
}

static void *sort(void *numbers)
{
	qsort(numbers, COUNT, sizeof(int), compare);
	return NULL;
}

int main(void)
{
	static int numbers[THREADS][COUNT];
	pth_t threads[THREADS];

	pth_init();
	for (int t = 0; t < THREADS; t++) {
		for (int i = 0; i < COUNT; i++)
			numbers[t][i] = (i + t) * 7919 % 1009;
		threads[t] = pth_spawn(PTH_ATTR_DEFAULT, sort, numbers[t]);
	}
	for (int t = 0; t < THREADS; t++) {
		pth_join(threads[t], NULL);
		printf("%d\n", numbers[t][COUNT / 2]);
	}
	return 0;
}
