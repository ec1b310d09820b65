/* An extension whose one function calls back into Python, so that a native frame lies between. */
#include <Python.h>

static volatile long returns;

static __attribute__((noinline)) PyObject *call_back(PyObject *module, PyObject *function)
{
	PyObject *result = PyObject_CallNoArgs(function);

	returns += module != NULL;
	return result;
}

static PyMethodDef methods[] = { { "call", call_back, METH_O }, { 0 } };
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
	{ Py_mod_gil, Py_MOD_GIL_NOT_USED },
#endif
	{ 0 }
};
static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, "bounce", .m_methods = methods,
					 .m_slots = slots };

PyMODINIT_FUNC PyInit_bounce(void)
{
	return PyModuleDef_Init(&definition);
}
