/* usage: run SCRIPT FILE. Runs a script in Duktape, with print(), readFile() and `path` as FILE. */
#include <duktape.h>
#include <stdio.h>

static duk_ret_t print(duk_context *context)
{
	puts(duk_safe_to_string(context, 0));
	return 0;
}

static duk_ret_t read_file(duk_context *context)
{
	const char *path = duk_require_string(context, 0);
	FILE *file = fopen(path, "r");
	char block[4096];

	if (!file)
		return duk_generic_error(context, "cannot read %s", path);
	duk_push_string(context, "");
	for (size_t size; (size = fread(block, 1, sizeof(block), file)) > 0;) {
		duk_push_lstring(context, block, size);
		duk_concat(context, 2);
	}
	fclose(file);
	return 1;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: run SCRIPT FILE\n", stderr);
		return 2;
	}

	duk_context *context = duk_create_heap_default();

	duk_push_c_function(context, print, 1);
	duk_put_global_string(context, "print");
	duk_push_c_function(context, read_file, 1);
	duk_put_global_string(context, "readFile");
	duk_push_string(context, argv[1]);
	duk_put_global_string(context, "script");
	duk_push_string(context, argv[2]);
	duk_put_global_string(context, "path");

	const int failed = duk_peval_string(context, "(0, eval)(readFile(script))");

	if (failed)
		fprintf(stderr, "%s\n", duk_safe_to_string(context, -1));
	duk_destroy_heap(context);
	return failed;
}
