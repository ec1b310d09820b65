#include "import/uftrace_names.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

struct listed_symbol {
	uint64_t address;
	char type;
	const char *name;
	uint32_t id;
};

struct listed_module {
	struct buffer text;
	ARRAY(struct listed_symbol) symbols; /* each reaches to the next */
	uint32_t id;
};

/* A module in one session, from some time on. */
struct placement {
	uint64_t session, since_ns, start, end;
	char *path;
	bool is_executable;
};

struct session {
	uint64_t id, since_ns;
	uint32_t pid;
	char *program;
};

struct uftrace_names {
	const char *directory;
	bool is_relative;
	struct store_writer *writer;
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
	struct buffer text = { 0 };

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
		ARRAY_PUSH(names->placements, placement);
	}
	buffer_free(&text);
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

int uftrace_names_open(const char *directory, bool is_relative, struct store_writer *writer,
		       struct uftrace_names **out, struct error *error)
{
	struct buffer text = { 0 };
	const int result = file_load(&text, "%s/task.txt", directory);

	if (result < 0) {
		buffer_free(&text);
		return error_system(error, -result, "cannot read %s/task.txt", directory);
	}
	*out = memory_copy(&(struct uftrace_names){ directory, is_relative, writer },
			   sizeof(**out));
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\r\n"));)
		read_line(*out, line);
	buffer_free(&text);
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

const char *uftrace_names_program(const struct uftrace_names *names, uint32_t pid)
{
	const struct session *session = session_at(names, pid, UINT64_MAX);

	return session ? session->program : "";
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

static struct listed_module *module_of(struct uftrace_names *names, const char *path)
{
	const uint64_t key = XXH3_64bits(path, strlen(path));
	struct listed_module *module = map_get(&names->modules, key);

	if (module)
		return module;
	map_put(&names->modules, key, module = memory_zeroed(1, sizeof(*module)));
	module->id = store_writer_module(names->writer, &(struct module){ path, "" });
	if (file_load(&module->text, "%s/%s.sym", names->directory, path_base(path)) < 0)
		notice("%s has no symbols for %s", names->directory, path);
	for (char *rest = buffer_string(&module->text), *line, *end;
	     (line = strsep(&rest, "\r\n"));) {
		const uint64_t address = strtoull(line, &end, 16);

		/* Later versions put the size here. */
		if (end > line && strcspn(end + (*end == ' '), " ") > 1)
			end += 1 + strcspn(end + 1, " ");
		if (end > line && strlen(end) > 3)
			ARRAY_PUSH(module->symbols,
				   (struct listed_symbol){ address, end[1], end + 3, 0 });
	}
	return module;
}

static struct uftrace_function find_in(struct uftrace_names *names,
				       const struct placement *placement, uint64_t address)
{
	static const char *const forkers[] = { "fork", "vfork", "daemon", NULL };
	struct listed_module *module = module_of(names, placement->path);
	const bool is_whole = placement->is_executable && !names->is_relative;
	size_t after;

	ARRAY_FIND_AFTER(after, module->symbols, address,
			 is_whole ? address : address - placement->start);

	struct listed_symbol *symbol =
		after && after < module->symbols.count ? &module->symbols.items[after - 1] : NULL;

	if (!symbol || symbol->type == '?')
		return (struct uftrace_function){ 0 };
	if (!symbol->id)
		symbol->id = store_writer_function(
			names->writer,
			&(struct function){ symbol->name, symbol->address, module->id,
					    symbol->type == 'P' ? FUNCTION_IMPORT : 0,
					    symbol[1].address - symbol->address });
	return (struct uftrace_function){ symbol->id, text_is_one_of(symbol->name, forkers) };
}

struct uftrace_function uftrace_names_find(struct uftrace_names *names, uint32_t pid,
					   uint64_t time_ns, uint64_t address)
{
	const struct session *session = session_at(names, pid, time_ns);
	struct uftrace_function function = { 0 };

	for (size_t i = names->placements.count; session && !function.id && i-- > 0;) {
		const struct placement *placement = &names->placements.items[i];

		if (placement->session == session->id && placement->since_ns <= time_ns &&
		    address >= placement->start && address < placement->end)
			function = find_in(names, placement, address);
	}
	if (!function.id &&
	    !(function.id = (uint32_t)(uintptr_t)map_get(&names->unnamed, address))) {
		char *name = string_format("<%" PRIx64 ">", address);

		function.id = store_writer_function(
			names->writer, &(struct function){ .name = name, .address = address });
		map_put(&names->unnamed, address, (void *)(uintptr_t)function.id);
		free(name);
	}
	return function;
}

static void free_module(void *pointer)
{
	struct listed_module *module = pointer;

	buffer_free(&module->text);
	free(module->symbols.items);
	free(module);
}

void uftrace_names_close(struct uftrace_names *names)
{
	if (!names)
		return;
	ARRAY_EACH(session, names->sessions)
		free(session->program);
	ARRAY_EACH(placement, names->placements)
		free(placement->path);
	map_free(&names->modules, free_module);
	map_free(&names->unnamed, NULL);
	free(names->tasks.items);
	free(names->sessions.items);
	free(names->placements.items);
	free(names);
}
