/* Loads each library, calls it and unloads it, so that they all get the same address. */
#include "case.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	void *first = NULL;

	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW),
		     *entry = library ? dlsym(library, "entry") : NULL;

		CHECK(entry);
		first = first ? first : entry;
		printf("%d at %s address\n", ((int (*)(void))entry)(),
		       entry == first ? "the same" : "another");
		dlclose(library);
	}
	return 0;
}
