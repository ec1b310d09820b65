/* Scripts in Python. Only its stable ABI is used, so any libpython from 3.8 on will do. */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#include "base/file.h"
#include "base/text.h"
#include "view/library.h"
#include "view/script/interpreter.h"

/* clang-format off */
#define PYTHON_SYMBOLS(X)                                                                          \
	X(PyBool_FromLong) X(PyBytes_AsStringAndSize) X(PyBytes_FromStringAndSize) X(PyDict_New)   \
	X(PyDict_SetItem) X(PyErr_Clear) X(PyErr_Fetch) X(PyErr_NormalizeException)                \
	X(PyException_SetTraceback) X(PyFloat_FromDouble) X(PyImport_ExecCodeModule)               \
	X(PyLong_AsLong) X(PyLong_FromLongLong) X(PyLong_FromUnsignedLongLong)                     \
	X(PyObject_CallFunctionObjArgs) X(PyObject_GetAttrString) X(PyObject_IsTrue)               \
	X(PyTuple_New) X(PyTuple_SetItem) X(PyUnicode_DecodeFSDefault)                             \
	X(PyUnicode_FromStringAndSize) X(PyUnicode_InternFromString) X(Py_CompileString)           \
	X(Py_DecRef) X(Py_FinalizeEx) X(Py_InitializeEx)
/* clang-format on */

#define SYSTEM_PYTHON "/usr/bin/python3"
#define INVALID_TEXT "<invalid value>"

enum {
	OLDEST_MINOR = 8,
	NEWEST_MINOR = 30
};

enum key {
	KEY_TID,
	KEY_DEPTH,
	KEY_TIMESTAMP,
	KEY_ADDRESS,
	KEY_NAME,
	KEY_DURATION,
	KEY_ARGS,
	KEY_RETVAL,
	KEY_RECORD,
	KEY_VERSION,
	KEY_CMDS,
	KEY_COUNT
};

struct python {
	struct {
		PYTHON_SYMBOLS(LIBRARY_MEMBER)
	};
	bool is_started;
	PyObject *loader, *path, *code, *module;
	PyObject *callbacks[SCRIPT_CALLBACKS], *keys[KEY_COUNT];
};

static const char loader_source[] = {
#include "src/view/script/loader.inc"
	0
};

/* The version of the system's python3 comes first, since the installed modules are built for it. */
static int load_library(struct python *python, struct error *error)
{
	static const char *const symbols[] = { PYTHON_SYMBOLS(LIBRARY_NAME) NULL };
	SCOPED char *program = realpath(SYSTEM_PYTHON, NULL);
	const uint64_t own = program ? text_number_after(path_base(program), "python3.") : 0;
	const int usual = own >= OLDEST_MINOR && own <= NEWEST_MINOR ? (int)own : PY_MINOR_VERSION;
	SCOPED char *package = string_format("libpython3.%d", usual);
	char names[NEWEST_MINOR - OLDEST_MINOR + 2][sizeof("libpython3.000.so.1.0")];
	const char *files[COUNT_OF(names) + 1] = { 0 };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		snprintf(names[i], sizeof(names[i]), "libpython3.%d.so.1.0",
			 (uint8_t)(i ? NEWEST_MINOR + 1 - (int)i : usual));
		files[i] = names[i];
	}
	return library_load(&(struct library){ "Python", package, files, symbols }, python, error);
}

/* Calls a function of loader.py. The second argument may be NULL. */
static PyObject *ask_loader(const struct python *python, const char *name, PyObject *first,
			    PyObject *second)
{
	PyObject *function = python->PyObject_GetAttrString(python->loader, name);
	PyObject *result = python->PyObject_CallFunctionObjArgs(function, first, second, NULL);

	python->Py_DecRef(function);
	return result;
}

/* Takes the exception that is pending. */
static int fail(struct script *script, struct error *error)
{
	const struct python *python = script->state;
	PyObject *type, *value, *trace, *text = NULL;
	char *description = NULL;

	python->PyErr_Fetch(&type, &value, &trace);
	python->PyErr_NormalizeException(&type, &value, &trace);
	if (trace)
		python->PyException_SetTraceback(value, trace);

	PyObject *status = ask_loader(python, "exit_status", value, NULL);
	const long exit_status = status ? python->PyLong_AsLong(status) : -1;

	python->PyErr_Clear();
	if (exit_status >= 0)
		script->exit_status = (int)exit_status;
	else if ((text = ask_loader(python, "describe", value, python->path)))
		python->PyBytes_AsStringAndSize(text, &description, &(Py_ssize_t){ 0 });
	error_set(error, EINVAL, "the script failed at %s",
		  description ? description : script->path);
	python->PyErr_Clear();

	PyObject *const used[] = { type, value, trace, status, text };

	for (size_t i = 0; i < COUNT_OF(used); i++)
		python->Py_DecRef(used[i]);
	return exit_status >= 0 ? SCRIPT_HAS_EXITED : -EINVAL;
}

static PyObject *bytes_of(const struct python *python, const void *data, size_t size)
{
	return python->PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

static int open_script(struct script *script, struct error *error)
{
	static const char *const keys[] = { "tid",    "depth",	  "timestamp", "address",
					    "name",   "duration", "args",      "retval",
					    "record", "version",  "cmds" };
	struct python *python = script->state = memory_zeroed(1, sizeof(*python));
	const int result = load_library(python, error);

	if (result < 0)
		return result;
	python->Py_InitializeEx(0);
	python->is_started = true;
	for (size_t i = 0; i < KEY_COUNT; i++)
		python->keys[i] = python->PyUnicode_InternFromString(keys[i]);

	PyObject *code = python->Py_CompileString(loader_source, "<weft>", Py_file_input);

	python->loader = code ? python->PyImport_ExecCodeModule("_weft_loader", code) : NULL;
	python->Py_DecRef(code);
	if (!python->loader)
		return error_set(error, EINVAL,
				 "cannot start Python (check PYTHONHOME and PYTHONPATH)");

	PyObject *text = bytes_of(python, script->text.data, script->text.size);

	python->path = bytes_of(python, script->path, strlen(script->path));
	python->code = ask_loader(python, "compile_script", text, python->path);
	python->Py_DecRef(text);
	return python->code ? 0 : fail(script, error);
}

static int load_script(struct script *script, struct error *error)
{
	static const char *const names[] = SCRIPT_CALLBACK_NAMES;
	struct python *python = script->state;
	PyObject *patterns;
	Py_ssize_t size;
	char *text;

	if (!(python->module = ask_loader(python, "load", python->code, NULL)) ||
	    !(patterns = ask_loader(python, "patterns", python->module, NULL)))
		return fail(script, error);
	python->PyBytes_AsStringAndSize(patterns, &text, &size);
	for (const char *at = text; at < text + size; at += strlen(at) + 1)
		ARRAY_PUSH(script->patterns, string_copy(at));
	python->Py_DecRef(patterns);
	for (size_t i = 0; i < SCRIPT_CALLBACKS; i++) {
		PyObject *name = bytes_of(python, names[i], strlen(names[i]));

		python->callbacks[i] = ask_loader(python, "callback", python->module, name);
		python->Py_DecRef(name);
		if (!python->callbacks[i])
			return fail(script, error);
		script->has_callback[i] = python->PyObject_IsTrue(python->callbacks[i]) > 0;
	}
	return 0;
}

/* It takes the reference to the context, which may be NULL. */
static int call(struct script *script, enum script_callback callback, PyObject *context,
		struct error *error)
{
	const struct python *python = script->state;
	PyObject *returned =
		python->PyObject_CallFunctionObjArgs(python->callbacks[callback], context, NULL);
	const int result = returned ? 0 : fail(script, error);

	python->Py_DecRef(returned);
	python->Py_DecRef(context);
	return result;
}

/* It takes the reference to the value. Running out of memory aborts, as elsewhere. */
static void set(const struct python *python, PyObject *context, enum key key, PyObject *value)
{
	if (!context || !value || python->PyDict_SetItem(context, python->keys[key], value) < 0)
		abort();
	python->Py_DecRef(value);
}

static PyObject *text_of(const struct python *python, const char *text, size_t size)
{
	PyObject *object = python->PyUnicode_FromStringAndSize(text, (Py_ssize_t)size);

	if (object)
		return object;
	python->PyErr_Clear();
	return python->PyUnicode_InternFromString(INVALID_TEXT);
}

static PyObject *object_of(const struct python *python, const struct script_value *value)
{
	if (value->type == SCRIPT_TEXT)
		return text_of(python, value->text, value->text_size);
	if (value->type == SCRIPT_REAL)
		return python->PyFloat_FromDouble(value->real);
	return value->type == SCRIPT_WORD
		       ? python->PyLong_FromUnsignedLongLong((uint64_t)value->integer)
		       : python->PyLong_FromLongLong(value->integer);
}

static int call_begin(struct script *script, bool is_recording, char *const *command,
		      struct error *error)
{
	const struct python *python = script->state;
	Py_ssize_t count = 0;

	while (command[count])
		count++;

	PyObject *context = python->PyDict_New(), *words = python->PyTuple_New(count);

	for (Py_ssize_t i = 0; words && i < count; i++)
		python->PyTuple_SetItem(words, i, python->PyUnicode_DecodeFSDefault(command[i]));
	set(python, context, KEY_RECORD, python->PyBool_FromLong(is_recording));
	set(python, context, KEY_VERSION, python->PyUnicode_InternFromString(SCRIPT_VERSION));
	set(python, context, KEY_CMDS, words);
	return call(script, SCRIPT_BEGIN, context, error);
}

static int call_step(struct script *script, const struct script_step *step, struct error *error)
{
	const struct python *python = script->state;
	const uint64_t numbers[] = { [KEY_TID] = step->tid,
				     [KEY_DEPTH] = step->depth,
				     [KEY_TIMESTAMP] = step->time_ns,
				     [KEY_ADDRESS] = step->address };
	PyObject *context = python->PyDict_New();

	for (enum key key = 0; key < COUNT_OF(numbers); key++)
		set(python, context, key, python->PyLong_FromUnsignedLongLong(numbers[key]));
	set(python, context, KEY_NAME, text_of(python, step->name, strlen(step->name)));
	if (step->callback == SCRIPT_EXIT)
		set(python, context, KEY_DURATION,
		    python->PyLong_FromUnsignedLongLong(step->duration_ns));
	if (step->value_count && step->callback == SCRIPT_ENTRY) {
		PyObject *values = python->PyTuple_New((Py_ssize_t)step->value_count);

		for (size_t i = 0; values && i < step->value_count; i++)
			python->PyTuple_SetItem(values, (Py_ssize_t)i,
						object_of(python, &step->values[i]));
		set(python, context, KEY_ARGS, values);
	} else if (step->value_count) {
		set(python, context, step->callback == SCRIPT_EXIT ? KEY_RETVAL : KEY_ARGS,
		    object_of(python, step->values));
	}
	return call(script, step->callback, context, error);
}

static int call_end(struct script *script, struct error *error)
{
	return call(script, SCRIPT_END, NULL, error);
}

/* The script's objects are released, so that the files that it left open are flushed. */
static bool close_script(struct script *script)
{
	SCOPED struct python *python = script->state;

	if (!python->is_started)
		return true;

	PyObject *const kept[] = { python->module, python->code, python->path, python->loader };

	for (size_t i = 0; i < SCRIPT_CALLBACKS; i++)
		python->Py_DecRef(python->callbacks[i]);
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		python->Py_DecRef(kept[i]);
	return python->Py_FinalizeEx() == 0;
}

const struct interpreter python_interpreter = {
	.extension = ".py",
	.open = open_script,
	.load = load_script,
	.begin = call_begin,
	.step = call_step,
	.end = call_end,
	.close = close_script,
};
