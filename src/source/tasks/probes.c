#include "source/tasks/probes.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "bpf/tasks.h"
#include "kernel/perf_event.h"
#include "select/name_miss.h"
#include "source/tasks/return_probes.h"
#include "symbol/symbol_suffix.h"

enum {
	PROBE_LIMIT = 1024
};

struct request {
	struct tracepoint_set *set;
	const char *kind, *function, *typed_path;
	char *path;
	struct name_pattern pattern;
	struct name_miss miss;
	uint64_t offset;
	size_t matches;
	bool is_ambiguous;		   /* it has an offset, and two functions have one name */
	struct return_sites *return_sites; /* for a uretprobe; or NULL */
	size_t refusals;		   /* among the matches */
	struct error first_refusal;
};

static bool is_refused(struct request *request, const char *name, uint64_t offset)
{
	struct error cause;

	if (!request->return_sites ||
	    return_sites_check(request->return_sites, offset, name, &cause) == 0)
		return false;
	if (!request->refusals++)
		request->first_refusal = cause;
	return true;
}

/* Every place of one name makes the same kind of event. */
static void add_place(struct request *request, const char *whole, struct probe probe)
{
	struct tracepoint_set *set = request->set;

	for (probe.index = 0; probe.index < set->chosen.count; probe.index++)
		if (strcmp(set->chosen.items[probe.index]->schema.name, whole) == 0)
			break;
	ARRAY_EACH(known, set->probes) {
		if (known->index != probe.index)
			continue;
		if (known->offset == probe.offset &&
		    (!known->place || !probe.place || strcmp(known->place, probe.place) == 0))
			return;
		request->is_ambiguous |= request->offset != 0;
		/* The kernel has freed the code that only its start needed. */
		if (!probe.is_of_user)
			known->is_of_glob = probe.is_of_glob = true;
	}
	if (probe.index == set->chosen.count)
		ARRAY_PUSH(set->chosen,
			   tracepoints_add_probe(&set->formats, whole, probe.is_return));
	probe.place = probe.place ? string_copy(probe.place) : NULL;
	ARRAY_PUSH(set->probes, probe);
}

static void add_one(struct request *request, const char *function, char *place, uint64_t offset)
{
	char *name = string_format(
		request->offset && function != request->function ? "%s:%s+%#" PRIx64 : "%s:%s",
		request->kind, function, request->offset);
	char *whole = request->path ? string_format("%s@%s", name, request->typed_path)
				    : string_copy(name);

	if (!is_refused(request, whole, offset) && request->set->probes.count < PROBE_LIMIT)
		add_place(request, whole,
			  (struct probe){ .place = place,
					  .offset = offset,
					  .is_of_user = request->path,
					  .is_return = strstr(request->kind, "ret"),
					  .is_of_glob = request->pattern.kind != PATTERN_EXACT });
	request->matches++;
	free(name);
	free(whole);
}

/* Returns the name for its events, or NULL if it is not wanted. The caller frees it. */
static char *name_if_wanted(const struct request *request, const struct function *function)
{
	struct function_names names = { function, "" };
	const struct spelling *spelling = function_names_match(&names, &request->pattern);
	const bool is_mangled = demangle_applies(request->function);
	const char *symbol = spelling ? spelling->symbol : function->name;
	const struct symbol_suffix suffix = symbol_suffix_of(symbol);
	const bool is_typed = name_pattern_matches(&request->pattern, symbol);
	char *name = NULL;

	/* An offset holds for one piece of code, and nothing calls a cold piece. */
	if (spelling && (is_typed || !(request->offset && symbol[suffix.stem_size])) &&
	    (is_typed || !suffix.piece || !text_starts_with(suffix.piece, ".cold")))
		name = string_format("%s%.*s", spelling->text,
				     suffix.piece && !symbol_suffix_of(spelling->text).piece
					     ? (int)suffix.piece_size
					     : 0,
				     suffix.piece ? suffix.piece : "");
	else if (is_typed && is_mangled)
		name = string_copy(symbol);
	function_names_free(&names);
	return name;
}

static void search_kernel(struct request *request)
{
	struct buffer text = { 0 };

	file_load(&text, "/proc/kallsyms");
	for (char *rest = buffer_string(&text), *line;
	     (line = strsep(&rest, "\n")) && strlen(line) > 19;) {
		const struct function function = { line + 19, strtoull(line, NULL, 16) };

		line[strcspn(line, "\t")] = 0;
		if (!strchr("tTW", line[17]))
			continue;

		char *name = name_if_wanted(request, &function);

		/* The kernel takes a name only if it is unique, and may hide its addresses. */
		if (name)
			add_one(request, name, function.address ? NULL : line + 19,
				function.address + request->offset);
		else if (!request->matches)
			nearest_offer(&request->miss.nearest, function.name);
		free(name);
	}
	buffer_free(&text);
}

static int search_file(struct request *request, struct error *error)
{
	const int fd = open(request->path, O_RDONLY | O_CLOEXEC);
	const struct module_place place = { request->path, "" };
	struct symbol_table table = { 0 };
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return error_set(error, ENOENT,
				 "cannot probe %s: it is not a readable " MACHINE_NAME " ELF file",
				 request->typed_path);
	module_symbols_read(&table, file, NULL, place);
	ARRAY_EACH(symbol, table.symbols) {
		const struct cursor code = elf_file_at(file, symbol->address);
		char *name = name_if_wanted(
			request, &(struct function){ symbol->name, .aliases = symbol->aliases });

		if (name && !code.failed)
			add_one(request, name, request->path,
				(uint64_t)(code.at - elf_file_image(file).at) + request->offset);
		free(name);
	}
	if (!request->matches || request->pattern.kind == PATTERN_EXACT)
		name_miss_search(&request->miss, place, elf_file_build_id(file), true);
	symbol_table_free(&table);
	elf_file_close(file);
	return 0;
}

static int add_matches(struct request *request, const char *pattern, bool is_address,
		       struct error *error)
{
	int result =
		request->path && strstr(request->kind, "ret")
			? return_sites_open(request->path, pattern, &request->return_sites, error)
			: 0;

	if (result < 0)
		return result;
	if (is_address)
		add_one(request, request->function, request->path, request->offset);
	else if (request->path)
		result = search_file(request, error);
	else
		search_kernel(request);
	if (result < 0 || !request->refusals)
		return result;
	if (request->refusals == request->matches)
		return error_set(error, EINVAL, "%s", request->first_refusal.text);
	notice("leaving out some matches of %s, such as this: %s", pattern,
	       request->first_refusal.text);
	return 0;
}

int probes_add(struct tracepoint_set *set, const char *pattern, struct error *error)
{
	char *copy = string_copy(pattern), *path = copy, *offset = strsep(&path, "@"), *end = NULL;
	struct request request = { set, strsep(&offset, ":"), .typed_path = path };
	int result = 0;

	request.function = offset;
	offset = strrchr(offset, '+');
	/* The sign may be that of a C++ operator. */
	if (offset && strstr(request.function, "operator+") && !isdigit((unsigned char)offset[1]))
		offset = NULL;
	if (offset)
		*offset++ = 0;
	request.offset = offset ? strtoull(offset, &end, 0)
			 : text_starts_with(request.function, "0x")
				 ? strtoull(request.function, &end, 16)
				 : 0;
	request.pattern = name_pattern_of_glob(request.function);
	request.miss = name_miss_begin(&request.pattern);
	tracepoint_set_prepare(set);
	if ((end && *end) || (request.kind[0] == 'u') != (path != NULL) ||
	    (offset && strstr(request.kind, "ret")))
		result = error_set(error, EINVAL,
				   "cannot use %s: write kprobe:FUNCTION[+OFFSET] or "
				   "uprobe:FUNCTION[+OFFSET]@\"PATH\", with no offset for a return",
				   pattern);
	else if (path && !(request.path = realpath(path, NULL)))
		result = error_system(error, errno, "cannot probe %s", path);
	else
		result = add_matches(&request, pattern, end && !offset, error);

	if (request.matches)
		name_miss_tell_unseen(&request.miss);

	char *reason = request.matches ? NULL : name_miss_finish(&request.miss);

	if (result == 0 && !request.matches)
		result = error_set(error, ENOENT, "%s has no function %s (%s)",
				   path ? path : "the kernel", request.function, reason);
	if (result == 0 && request.is_ambiguous)
		result = error_set(error, EINVAL,
				   "cannot use %s: several functions have that name, and an offset "
				   "fits only one (give its address)",
				   pattern);
	if (result == 0 && set->probes.count == PROBE_LIMIT)
		result =
			error_set(error, E2BIG, "cannot use %s: there must be fewer than %d probes",
				  pattern, PROBE_LIMIT);
	return_sites_close(request.return_sites);
	free(request.path);
	name_pattern_free(&request.pattern);
	free(reason);
	free(copy);
	return result;
}

/* A uprobe is not inherited, since the kernel would then fail the program's forks. */
static int open_probe(const struct probe *probe, pid_t pid)
{
	struct buffer type = { 0 };
	const int result = file_load(&type, "/sys/bus/event_source/devices/%s/type",
				     probe->is_of_user ? "uprobe" : "kprobe");
	const struct perf_event_attr attributes = { .type = (uint32_t)strtoul(buffer_string(&type),
									      NULL, 10),
						    .config = probe->is_return,
						    .config1 = (uintptr_t)probe->place,
						    .config2 = probe->offset };

	buffer_free(&type);
	return result < 0 ? -ENOTSUP
			  : perf_event_open(attributes, pid > 0 ? pid : -1,
					    pid > 0 ? -1 : sched_getcpu(), -1);
}

int probes_open_uprobe(char *path, uint64_t offset, pid_t pid)
{
	return open_probe(&(struct probe){ .is_of_user = true, .place = path, .offset = offset },
			  pid);
}

int probes_attach(struct bpf_programs *programs, const struct tracepoint_set *set, pid_t pid,
		  struct error *error)
{
	for (size_t i = 0; set && i < set->probes.count; i++) {
		const struct probe *probe = &set->probes.items[i];
		const struct tracepoint *tracepoint = set->chosen.items[probe->index];
		const union tasks_cookie cookie = { .id = (uint16_t)tracepoint->id,
						    tracepoint->fixed_bytes,
						    .rule = (uint16_t)probe->index };
		const int result =
			probe->is_of_user == (pid != 0)
				? bpf_programs_attach_to(programs, "on_probe",
							 open_probe(probe, pid), cookie.whole)
				: 0;

		if (result == -ENOTSUP && !probe->is_of_user)
			return error_set(error, ENOTSUP,
					 "cannot set %s: this kernel has no kprobes (it needs "
					 "CONFIG_KPROBE_EVENTS)",
					 tracepoint->schema.name);
		if (result < 0 && probe->is_of_glob && result != -ESRCH)
			notice("the kernel refuses %s", tracepoint->schema.name);
		else if (result < 0)
			return error_system(error, -result, "cannot set %s",
					    tracepoint->schema.name);
	}
	return 0;
}
