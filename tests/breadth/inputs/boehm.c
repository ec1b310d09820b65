/* Trees whose only roots are on the stacks of threads, which the collector stops with signals. */
#define GC_THREADS
#include <gc.h>
#include <stdio.h>

struct node {
	struct node *left, *right;
};

static struct node *tree(int depth)
{
	struct node *node = depth ? GC_MALLOC(sizeof(*node)) : NULL;

	if (node)
		*node = (struct node){ tree(depth - 1), tree(depth - 1) };
	return node;
}

static long size(const struct node *node)
{
	return node ? 1 + size(node->left) + size(node->right) : 0;
}

static void *churn(void *total)
{
	for (int i = 0; i < 40; i++)
		*(long *)total += size(tree(13));
	return NULL;
}

int main(void)
{
	long mine = 0, theirs = 0;
	pthread_t thread;

	GC_INIT();
	pthread_create(&thread, NULL, churn, &theirs);
	churn(&mine);
	pthread_join(thread, NULL);
	printf("%ld %ld %d\n", mine, theirs, GC_get_gc_no() > 1);
	return 0;
}
