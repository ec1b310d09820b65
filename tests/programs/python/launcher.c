/* The interpreter's own main, for a build with libpython as a shared library. */
#include <Python.h>

int main(int count, char **words)
{
	return Py_BytesMain(count, words);
}
