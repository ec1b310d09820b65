#include "view/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const struct library *library, void *pointers, struct error *error)
{
	void *handle = NULL;

	for (const char *const *file = library->files; *file; file++) {
		if ((handle = dlopen(*file, RTLD_NOW | RTLD_GLOBAL)))
			break;
		if (file == library->files)
			error_set(error, ENOENT, "cannot load %s: %s (install %s)", library->title,
				  dlerror(), library->package);
	}
	for (size_t i = 0; handle && library->symbols[i]; i++) {
		const void *address = dlsym(handle, library->symbols[i]);

		if (!address)
			return error_set(error, ENOENT, "cannot use %s: %s (install %s)",
					 library->title, dlerror(), library->package);
		memcpy((char *)pointers + i * sizeof(address), &address, sizeof(address));
	}
	return handle ? 0 : -ENOENT;
}
