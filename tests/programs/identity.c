/* Linked with lib/libfirst.so and then lib/libsecond.so. */
#include "case.h"

void *open_by_tail_call(const char *path);
void *next_by_tail_call(const char *name);
int next_entry(void);
int has_sibling(void);
const char *caller_file(void);

int main(void)
{
	int (*after_main)(void) = (int (*)(void))next_by_tail_call("entry");

	printf("%d %d %d\n", next_entry(), after_main ? after_main() : -1, has_sibling());
	printf("%d\n", open_by_tail_call("$ORIGIN/lib/libsecond.so") != NULL);
	printf("%s\n", caller_file());
	return 0;
}
