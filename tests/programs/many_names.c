/*
 * Functions whose code has other symbols than their names. Build it with -O3, and link it with a
 * second copy that has -DSECOND.
 */
#define KEPT __attribute__((noinline))
#define UNTOUCHED __attribute__((noipa))

extern volatile int sink;

static UNTOUCHED void twin(int x)
{
	sink = x;
}

#ifdef SECOND
volatile int sink;

void call_twin(void)
{
	twin(1);
	twin(2);
}
#else
void call_twin(void);

UNTOUCHED int original(int x)
{
	return sink = x + 12345;
}

int __also(int x) __attribute__((alias("original")));

/* The clone takes only the second argument, and takes it first. */
KEPT int scale(int times, int x)
{
	for (int i = 0; i < times; i++)
		sink += x * times;
	return sink;
}

static UNTOUCHED int plain_way(int x)
{
	return sink = x + 1;
}

static UNTOUCHED int fast_way(int x)
{
	return sink = x + 2;
}

static void *choose_way(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("sse2") ? fast_way : plain_way;
}

int chosen(int x) __attribute__((ifunc("choose_way")));

/* The compiler inlines its test, and calls the rest as a piece of its own. */
int guarded(int x)
{
	if (__builtin_expect(x < 100, 1))
		return 0;
#define FOUR(step) step, step, step, step
	FOUR(FOUR(FOUR(original(sink))));
	return sink;
}

static inline int vanished(int x)
{
	return sink += x;
}

int bypassed(int x)
{
	return sink -= x;
}

int (*volatile indirectly)(int) = guarded;

int main(int argc, char **argv)
{
	for (int i = 0; i < 1000; i++)
		scale(4, i + 7);
	scale(argc, 5);
	scale(argc + sink % 3, 6);
	twin(3);
	call_twin();
	__also(1);
	for (int i = 0; i < 3; i++)
		sink = chosen(i);
	indirectly(1);
	indirectly(200);
	guarded(argc + 200);
	guarded(argc + 300);
	return (vanished(argc) + bypassed(argc)) * 0;
}
#endif
