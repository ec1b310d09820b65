#include "import/uftrace/names.h"

#include <dirent.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

/* A module in one session, from some time on. */
struct placement {
	uint64_t session, since_ns, start, end;
	char *path;
	bool is_executable;
	char *build_id; /* or NULL */
};

struct session {
	uint64_t id, since_ns;
	uint32_t pid;
	char *program;
};

struct uftrace_names {
	const char *directory;
	const struct uftrace_info *info;
	struct pipeline *pipeline;
	struct uftrace_values values;
	ARRAY(struct uftrace_task) tasks;
	ARRAY(struct session) sessions;
	ARRAY(struct placement) placements;
	struct map modules, unnamed;
};

static const char *value_of(const char *line, const char *key)
{
	const char *found = strstr(line, key);

	return found ? found + strlen(key) : "";
}

static uint32_t id_of(const char *line, const char *key)
{
	return (uint32_t)strtoul(value_of(line, key), NULL, 10);
}

static char *quoted_of(const char *line, const char *key)
{
	const char *start = value_of(line, key), *end = strrchr(start, '"');

	return string_format("%.*s", end ? (int)(end - start) : 0, start);
}

static void read_map(struct uftrace_names *names, const struct session *session)
{
	SCOPED struct buffer text = { 0 };

	if (file_load(&text, "%s/sid-%016" PRIx64 ".map", names->directory, session->id) < 0)
		notice("%s has no map for %s, so its functions have no names", names->directory,
		       session->program);
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\r\n"));) {
		const char *path = strchr(line, '/');
		struct placement placement = { session->id, 0, strtoull(line, &line, 16) };

		if (!path || *line != '-')
			continue;

		const char *build_id = strstr(path, " build-id:");

		placement.end = strtoull(line + 1, NULL, 16);
		placement.path = string_format(
			"%.*s", (int)(build_id ? (size_t)(build_id - path) : strlen(path)), path);
		placement.is_executable = strcmp(placement.path, session->program) == 0;
		placement.build_id = build_id ? string_copy(strchr(build_id, ':') + 1) : NULL;
		ARRAY_PUSH(names->placements, placement);
	}
}

static const struct uftrace_task *find_task(const struct uftrace_names *names, uint32_t tid)
{
	ARRAY_EACH(task, names->tasks)
		if (task->tid == tid)
			return task;
	return NULL;
}

static void read_line(struct uftrace_names *names, const char *line)
{
	const char *time = value_of(line, " timestamp=");
	const uint64_t session_id = strtoull(value_of(line, " sid="), NULL, 16);
	const uint32_t pid = id_of(line, " pid="), tid = id_of(line, " tid=");
	uint64_t time_ns = 0;

	duration_parse(time, strcspn(time, " "), NS_PER_S, &time_ns);
	if (text_starts_with(line, "SESS ")) {
		const struct session session = { session_id, time_ns, pid ? pid : tid,
						 quoted_of(line, " exename=\"") };

		ARRAY_PUSH(names->sessions, session);
		read_map(names, &session);
	} else if (text_starts_with(line, "TASK ") && !find_task(names, tid)) {
		ARRAY_PUSH(names->tasks, (struct uftrace_task){ tid, pid, 0, 0 });
	} else if (text_starts_with(line, "FORK ") && !find_task(names, pid)) {
		ARRAY_PUSH(names->tasks,
			   (struct uftrace_task){ pid, pid, id_of(line, " ppid="), time_ns });
	} else if (text_starts_with(line, "DLOP ")) {
		ARRAY_PUSH(names->placements,
			   (struct placement){ session_id, time_ns,
					       strtoull(value_of(line, " base="), NULL, 16),
					       UINT64_MAX, quoted_of(line, " libname=\""), false });
	}
}

/* Takes the tasks that only their files tell of, as threads of the first process. */
static size_t add_unlisted_tasks(struct uftrace_names *names)
{
	const size_t listed = names->tasks.count;
	DIR *files = opendir(names->directory);
	char *end;

	for (const struct dirent *file; files && (file = readdir(files));) {
		const uint32_t tid = (uint32_t)strtoul(file->d_name, &end, 10);

		if (tid && strcmp(end, ".dat") == 0 && !find_task(names, tid))
			ARRAY_PUSH(names->tasks,
				   (struct uftrace_task){
					   tid, names->sessions.count ? names->sessions.items[0].pid
								      : tid });
	}
	if (files)
		closedir(files);
	return names->tasks.count - listed;
}

/* Old versions have a binary file, "task", of the messages that task.txt now spells out. */
static int load_old_tasks(const struct uftrace_info *info, struct buffer *text)
{
	enum {
		MAGIC = 0xface,
		MESSAGE_TASK = 3,
		MESSAGE_FORK = 5,
		MESSAGE_SESSION = 6,
		SESSION_ID_BYTES = 16
	};
	const bool is_big = info->is_big_endian;
	SCOPED struct buffer bytes = { 0 };
	const int result = file_load(&bytes, "%s/task", info->directory);

	for (struct cursor rest = cursor_over(bytes.data, bytes.size);
	     cursor_ordered(&rest, 2, is_big) == MAGIC;) {
		const uint64_t type = cursor_ordered(&rest, 2, is_big);

		cursor_take(&rest, 4);

		const uint64_t time_ns = cursor_ordered(&rest, 8, is_big),
			       pid = cursor_ordered(&rest, 4, is_big),
			       tid = cursor_ordered(&rest, 4, is_big);

		buffer_printf(text,
			      "\n%s timestamp=%" PRIu64 "ns pid=%" PRIu64 " tid=%" PRIu64
			      " ppid=%" PRIu64,
			      rest.failed		? ""
			      : type == MESSAGE_TASK	? "TASK"
			      : type == MESSAGE_FORK	? "FORK"
			      : type == MESSAGE_SESSION ? "SESS"
							: "",
			      time_ns, type == MESSAGE_FORK ? tid : pid, tid, pid);
		if (type != MESSAGE_SESSION)
			continue;

		const struct cursor id = cursor_take(&rest, SESSION_ID_BYTES + 4);
		const uint64_t length = cursor_ordered(&rest, 4, is_big);
		const struct cursor name = cursor_take(&rest, ROUND_UP(length, 8));

		if (!rest.failed)
			buffer_printf(text, " sid=%.*s exename=\"%.*s\"", SESSION_ID_BYTES, id.at,
				      (int)length, name.at);
	}
	return result;
}

int uftrace_names_open(const struct uftrace_info *info, struct pipeline *pipeline,
		       struct uftrace_names **out, struct error *error)
{
	const char *directory = info->directory;
	SCOPED struct buffer text = { 0 };
	int result = file_load(&text, "%s/task.txt", directory);
	const bool is_old = result == -ENOENT;

	if (is_old)
		result = load_old_tasks(info, &text);
	if (result < 0 && result != -ENOENT)
		return error_system(error, -result, "cannot read %s/task.txt", directory);
	*out = memory_copy(&(struct uftrace_names){ directory, info, pipeline }, sizeof(**out));
	uftrace_values_init(&(*out)->values, info);

	bool is_cut = false;

	/* A last line with no end may have lost digits, unless a quote closes it. */
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\r\n"));)
		if (rest || is_old || text_ends_with(line, "\""))
			read_line(*out, line);
		else
			is_cut = line[0];
	is_cut |= add_unlisted_tasks(*out) > 0;
	if (result == -ENOENT)
		notice("%s has no task.txt, so its functions have no names", directory);
	else if (is_cut)
		notice("%s/task.txt is cut short, so some tasks may lack their process or their "
		       "functions' names",
		       directory);
	return 0;
}

const struct uftrace_task *uftrace_names_tasks(const struct uftrace_names *names, size_t *count)
{
	*count = names->tasks.count;
	return names->tasks.items;
}

/* Until it execs, a child is in the session that its parent was in at the fork. */
static const struct session *session_at(const struct uftrace_names *names, uint32_t pid,
					uint64_t time_ns)
{
	for (size_t generation = 0; generation <= names->tasks.count; generation++) {
		const struct uftrace_task *task = find_task(names, pid);

		for (size_t i = names->sessions.count; i-- > 0;)
			if (names->sessions.items[i].pid == pid &&
			    names->sessions.items[i].since_ns <= time_ns)
				return &names->sessions.items[i];
		if (!task || !task->forked_ns)
			break;
		pid = task->parent_pid;
		time_ns = task->forked_ns;
	}
	return NULL;
}

const char *uftrace_names_program(const struct uftrace_names *names, uint32_t pid, uint64_t time_ns)
{
	const struct session *session = session_at(names, pid, time_ns);

	return session ? session->program : "";
}

uint64_t uftrace_names_next_program(const struct uftrace_names *names, uint32_t pid,
				    uint64_t time_ns)
{
	uint64_t next_ns = UINT64_MAX;

	ARRAY_EACH(session, names->sessions)
		if (session->pid == pid && session->since_ns > time_ns)
			next_ns = MIN(next_ns, session->since_ns);
	return next_ns;
}

uint64_t uftrace_names_next_change(const struct uftrace_names *names, uint64_t time_ns)
{
	uint64_t next_ns = UINT64_MAX;

	ARRAY_EACH(session, names->sessions)
		next_ns = session->since_ns > time_ns ? MIN(next_ns, session->since_ns) : next_ns;
	ARRAY_EACH(placement, names->placements)
		next_ns =
			placement->since_ns > time_ns ? MIN(next_ns, placement->since_ns) : next_ns;
	return next_ns;
}

static struct uftrace_module *module_of(struct uftrace_names *names, const struct placement *placed)
{
	struct uftrace_origin origin = { placed->path, placed->build_id ? placed->build_id : "" };
	const uint64_t key =
		XXH3_64bits_withSeed(origin.path, strlen(origin.path),
				     XXH3_64bits(origin.build_id, strlen(origin.build_id)));

	if (map_get(&names->modules, key))
		return map_get(&names->modules, key);
	ARRAY_EACH(other, names->placements)
		origin.shares_base_name |=
			strcmp(other->path, origin.path) != 0 &&
			strcmp(path_base(other->path), path_base(origin.path)) == 0;
	map_put(&names->modules, key,
		uftrace_module_read(names->directory, &origin, &names->values));
	return map_get(&names->modules, key);
}

struct found {
	const struct placement *placement;
	struct uftrace_module *module;
	struct uftrace_symbol *symbol;
	uint64_t address; /* as the module's symbols give it */
};

/* A library from dlopen has no known end, so several may have to be tried. */
static struct found find(struct uftrace_names *names, uint32_t pid, uint64_t time_ns,
			 uint64_t address)
{
	const struct session *session = session_at(names, pid, time_ns);
	struct found found = { 0 };

	for (size_t i = names->placements.count; session && !found.symbol && i-- > 0;) {
		const struct placement *placement = &names->placements.items[i];
		const bool is_whole = placement->is_executable &&
				      !(names->info->features & FEATURE_RELATIVE_SYMBOLS);

		if (placement->session != session->id || placement->since_ns > time_ns ||
		    address < placement->start || address >= placement->end)
			continue;
		found = (struct found){ placement, module_of(names, placement), NULL,
					is_whole ? address : address - placement->start };
		found.symbol = uftrace_module_find(found.module, found.address);
	}
	return found;
}

/* The loader takes the first that it loaded, and loads from the top down. */
static const char *definer_of(struct uftrace_names *names, uint64_t session, const char *name)
{
	for (size_t i = names->placements.count; i-- > 0;) {
		const struct placement *placement = &names->placements.items[i];
		const char *base = path_base(placement->path);

		if (placement->session == session && !placement->since_ns &&
		    !placement->is_executable && !text_starts_with(base, "libmcount") &&
		    !text_starts_with(base, "ld-") &&
		    uftrace_module_defines(module_of(names, placement), name))
			return base;
	}
	return NULL;
}

static void name_function(struct uftrace_names *names, const struct found *found)
{
	if (!found->module)
		abort();

	static const char *const forkers[] = { "fork", "vfork", "daemon", NULL };
	struct uftrace_symbol *symbol = found->symbol;
	struct function function = { symbol->name, symbol->address, found->module->id,
				     symbol->type == 'P' ? FUNCTION_IMPORT : 0,
				     symbol->size ? symbol->size
						  : symbol[1].address - symbol->address };
	char *shown = demangle_function(symbol->name, "", 0, NAME_SIMPLE), *file = NULL;

	if (symbol->location)
		function.line = (uint32_t)strtoul(symbol->location, &file, 10);
	function.file = file && *file ? file + 1 : NULL;
	function.library = symbol->type == 'P'
				   ? definer_of(names, found->placement->session, symbol->name)
				   : NULL;
	symbol->id = pipeline_function(names->pipeline, &function);
	symbol->forks = text_is_one_of(symbol->name, forkers);
	uftrace_values_signature(&names->values,
				 &(struct candidate){ &function, shown, found->module->path },
				 symbol->declared, &symbol->signature);
	free(shown);
}

const struct uftrace_symbol *uftrace_names_function(struct uftrace_names *names, uint32_t pid,
						    uint64_t time_ns, uint64_t address)
{
	const struct found found = find(names, pid, time_ns, address);

	if (found.module && !found.module->id) {
		found.module->id = pipeline_module(names->pipeline,
						   &(struct module){ found.module->path, "" });
		if (!found.module->symbols.count)
			notice("%s has no symbols for %s", names->directory, found.module->path);
		else if (found.module->is_cut)
			notice("the symbols in %s for %s are cut short", names->directory,
			       found.module->path);
	}
	if (found.symbol && !found.symbol->id)
		name_function(names, &found);
	if (found.symbol)
		return found.symbol;

	struct uftrace_symbol *unnamed = map_ensure(&names->unnamed, address, sizeof(*unnamed));

	if (!unnamed->id) {
		SCOPED char *name = string_format("<%" PRIx64 ">", address);

		unnamed->id =
			pipeline_function(names->pipeline, &(struct function){ name, address });
	}
	return unnamed;
}

const char *uftrace_names_pointee(struct uftrace_names *names, uint32_t pid, uint64_t time_ns,
				  uint64_t address)
{
	const struct found found = find(names, pid, time_ns, address);

	return found.symbol && found.symbol->address == found.address ? found.symbol->name : NULL;
}

void uftrace_names_close(struct uftrace_names *names)
{
	if (!names)
		return;
	ARRAY_EACH(session, names->sessions)
		free(session->program);
	ARRAY_EACH(placement, names->placements) {
		free(placement->path);
		free(placement->build_id);
	}
	map_free(&names->modules, uftrace_module_destroy);
	map_free(&names->unnamed, free);
	uftrace_values_free(&names->values);
	free(names->tasks.items);
	free(names->sessions.items);
	free(names->placements.items);
	free(names);
}
