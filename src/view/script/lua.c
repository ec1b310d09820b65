/* Scripts in Lua 5.1, run by LuaJIT. */
#include <lauxlib.h>
#include <lualib.h>

#include "view/library.h"
#include "view/script/interpreter.h"

/* clang-format off */
#define LUA_SYMBOLS(X)                                                                             \
	X(luaL_loadbuffer) X(luaL_newstate) X(luaL_openlibs) X(luaL_where) X(lua_close)            \
	X(lua_concat) X(lua_createtable) X(lua_error) X(lua_getfield) X(lua_objlen) X(lua_pcall)   \
	X(lua_pushboolean) X(lua_pushcclosure) X(lua_pushlightuserdata) X(lua_pushlstring)         \
	X(lua_pushnumber) X(lua_pushstring) X(lua_rawget)    X(lua_rawgeti) X(lua_rawseti)         \
	X(lua_setfield) X(lua_settop) X(lua_toboolean) X(lua_tointeger) X(lua_tolstring)           \
	X(lua_touserdata) X(lua_type)
/* clang-format on */

enum {
	HANDLER_SLOT = 1, /* on Lua's stack */
	CONTEXT_KEYS = 8,
	PLACE_LEVELS = 16
};

/* Set once. The functions that Lua calls have no other way to it. */
static struct {
	LUA_SYMBOLS(LIBRARY_MEMBER)
} lua;

struct lua_script {
	lua_State *machine;
	bool has_exited;
};

static const char *const callback_names[] = SCRIPT_CALLBACK_NAMES;

/* Puts the place before an error that lacks it. */
static int handle_error(lua_State *machine)
{
	const char *message = lua.lua_tolstring(machine, 1, NULL), *place = "";

	for (int level = 1; level < PLACE_LEVELS && !place[0]; level++) {
		lua.luaL_where(machine, level);
		place = lua.lua_tolstring(machine, -1, NULL);
	}
	message = message ? message : "an error that is not a string";
	lua.lua_pushstring(machine, strstr(message, place) ? "" : place);
	lua.lua_pushstring(machine, message);
	lua.lua_concat(machine, 2);
	return 1;
}

/* In place of os.exit, which would leave before weft has told of the losses. */
static int leave_script(lua_State *machine)
{
	struct script *script = lua.lua_touserdata(machine, lua_upvalueindex(1));
	struct lua_script *state = script->state;

	state->has_exited = true;
	script->exit_status = lua.lua_type(machine, 1) == LUA_TBOOLEAN
				      ? !lua.lua_toboolean(machine, 1)
				      : (int)lua.lua_tointeger(machine, 1);
	lua.lua_pushstring(machine, "exit");
	return lua.lua_error(machine);
}

static lua_State *machine_of(const struct script *script)
{
	return ((struct lua_script *)script->state)->machine;
}

static int result_of(const struct script *script, int status, struct error *error)
{
	const struct lua_script *state = script->state;

	if (state->has_exited)
		return SCRIPT_HAS_EXITED;
	return status ? error_set(error, EINVAL, "the script failed at %s",
				  lua.lua_tolstring(state->machine, -1, NULL))
		      : 0;
}

static int call(const struct script *script, int argument_count, struct error *error)
{
	return result_of(script, lua.lua_pcall(machine_of(script), argument_count, 0, HANDLER_SLOT),
			 error);
}

static int open_script(struct script *script, struct error *error)
{
	static const char *const files[] = { "libluajit-5.1.so.2", NULL }, *const symbols[] = {
		LUA_SYMBOLS(LIBRARY_NAME) NULL
	};
	struct lua_script *state = script->state = memory_zeroed(1, sizeof(*state));
	SCOPED char *name = string_format("@%s", script->path);
	const int result = library_load(
		&(struct library){ "LuaJIT", "libluajit-5.1-2", files, symbols }, &lua, error);

	if (result < 0)
		return result;

	lua_State *machine = state->machine = lua.luaL_newstate();

	if (!machine)
		return error_set(error, ENOMEM, "cannot start LuaJIT");
	lua.luaL_openlibs(machine);
	lua.lua_getfield(machine, LUA_GLOBALSINDEX, "os");
	lua.lua_pushlightuserdata(machine, script);
	lua.lua_pushcclosure(machine, leave_script, 1);
	lua.lua_setfield(machine, -2, "exit");
	lua.lua_settop(machine, 0);
	lua.lua_pushcclosure(machine, handle_error, 0);
	return result_of(script,
			 lua.luaL_loadbuffer(machine, (const char *)script->text.data,
					     script->text.size, name),
			 error);
}

/* A script may make the reading of an unset global an error, so this looks past its metatable. */
static void push_global(lua_State *machine, const char *name)
{
	lua.lua_pushstring(machine, name);
	lua.lua_rawget(machine, LUA_GLOBALSINDEX);
}

static int take_patterns(struct script *script, struct error *error)
{
	lua_State *machine = machine_of(script);

	push_global(machine, "UFTRACE_FUNCS");

	const int type = lua.lua_type(machine, -1);
	const int count = type == LUA_TTABLE ? (int)lua.lua_objlen(machine, -1) : 0;
	bool is_sound = type == LUA_TTABLE || type == LUA_TNIL;

	for (int i = 1; is_sound && i <= count; i++) {
		lua.lua_rawgeti(machine, -1, i);
		if ((is_sound = lua.lua_type(machine, -1) == LUA_TSTRING))
			ARRAY_PUSH(script->patterns,
				   string_copy(lua.lua_tolstring(machine, -1, NULL)));
		lua.lua_settop(machine, -2);
	}
	lua.lua_settop(machine, HANDLER_SLOT);
	return is_sound ? 0
			: error_set(error, EINVAL,
				    "the UFTRACE_FUNCS of %s must be a list of strings",
				    script->path);
}

static int load_script(struct script *script, struct error *error)
{
	lua_State *machine = machine_of(script);
	const int result = call(script, 0, error);

	for (size_t i = 0; result == 0 && i < SCRIPT_CALLBACKS; i++) {
		push_global(machine, callback_names[i]);
		script->has_callback[i] = lua.lua_type(machine, -1) != LUA_TNIL;
		lua.lua_settop(machine, HANDLER_SLOT);
	}
	return result ? result : take_patterns(script, error);
}

static void set_number(lua_State *machine, const char *key, uint64_t number)
{
	lua.lua_pushnumber(machine, (lua_Number)number);
	lua.lua_setfield(machine, -2, key);
}

static void set_text(lua_State *machine, const char *key, const char *text)
{
	lua.lua_pushstring(machine, text);
	lua.lua_setfield(machine, -2, key);
}

static int call_begin(struct script *script, bool is_recording, char *const *command,
		      struct error *error)
{
	lua_State *machine = machine_of(script);

	push_global(machine, callback_names[SCRIPT_BEGIN]);
	lua.lua_createtable(machine, 0, CONTEXT_KEYS);
	lua.lua_pushboolean(machine, is_recording);
	lua.lua_setfield(machine, -2, "record");
	set_text(machine, "version", SCRIPT_VERSION);
	lua.lua_createtable(machine, 0, 0);
	for (int i = 0; command[i]; i++) {
		lua.lua_pushstring(machine, command[i]);
		lua.lua_rawseti(machine, -2, i + 1);
	}
	lua.lua_setfield(machine, -2, "cmds");
	return call(script, 1, error);
}

static void push_value(lua_State *machine, const struct script_value *value)
{
	if (value->type == SCRIPT_TEXT)
		lua.lua_pushlstring(machine, value->text, value->text_size);
	else
		lua.lua_pushnumber(machine, value->type == SCRIPT_REAL
						    ? value->real
						    : (lua_Number)value->integer);
}

static int call_step(struct script *script, const struct script_step *step, struct error *error)
{
	lua_State *machine = machine_of(script);

	push_global(machine, callback_names[step->callback]);
	lua.lua_createtable(machine, 0, CONTEXT_KEYS);
	set_number(machine, "tid", step->tid);
	set_number(machine, "depth", step->depth);
	set_number(machine, "timestamp", step->time_ns);
	set_number(machine, "duration", step->duration_ns);
	set_number(machine, "address", step->address);
	set_text(machine, "name", step->name);
	if (step->value_count && step->callback == SCRIPT_ENTRY) {
		lua.lua_createtable(machine, (int)step->value_count, 0);
		for (size_t i = 0; i < step->value_count; i++) {
			push_value(machine, &step->values[i]);
			lua.lua_rawseti(machine, -2, (int)i + 1);
		}
		lua.lua_setfield(machine, -2, "args");
	} else if (step->value_count &&
		   (step->callback == SCRIPT_EXIT || step->values->text_size)) {
		push_value(machine, step->values);
		lua.lua_setfield(machine, -2, step->callback == SCRIPT_EXIT ? "retval" : "args");
	}
	return call(script, 1, error);
}

static int call_end(struct script *script, struct error *error)
{
	push_global(machine_of(script), callback_names[SCRIPT_END]);
	return call(script, 0, error);
}

static bool close_script(struct script *script)
{
	if (machine_of(script))
		lua.lua_close(machine_of(script));
	free(script->state);
	return fflush(stdout) == 0 && !ferror(stdout);
}

const struct interpreter lua_interpreter = {
	.extension = ".lua",
	.open = open_script,
	.load = load_script,
	.begin = call_begin,
	.step = call_step,
	.end = call_end,
	.close = close_script,
};
