#include "source/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "bpf/tasks.h"
#include "kernel/perf_event.h"
#include "source/return_probes.h"
#include "symbol/debug_file.h"
#include "symbol/symbol_table.h"

enum {
	PROBE_LIMIT = 1024
};

struct request {
	struct tracepoint_set *set;
	const char *kind, *function, *typed_path;
	char *path, *nearest;
	const struct elf_file *file;
	uint64_t offset;
	size_t matches;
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

static void add_one(struct request *request, const char *function, uint64_t offset)
{
	struct tracepoint_set *set = request->set;
	char *name = string_format(
		request->offset && function != request->function ? "%s:%s+%#" PRIx64 : "%s:%s",
		request->kind, function, request->offset);
	char *whole = request->path ? string_format("%s@%s", name, request->typed_path)
				    : string_copy(name);
	const bool is_return = strstr(request->kind, "ret");
	bool is_new = !is_refused(request, whole, offset) && set->probes.count < PROBE_LIMIT;

	ARRAY_EACH(known, set->chosen)
		is_new &= strcmp((*known)->schema.name, whole) != 0;
	if (is_new) {
		ARRAY_PUSH(set->probes, (struct probe){ set->chosen.count,
							request->path ? string_copy(request->path)
							: text_starts_with(function, "0x")
								? NULL
								: string_copy(function),
							offset, request->path, is_return,
							strpbrk(request->function, "*?[") });
		ARRAY_PUSH(set->chosen, tracepoints_add_probe(&set->formats, whole, is_return));
	}
	request->matches++;
	free(name);
	free(whole);
}

static void consider(void *context, const struct elf_symbol *symbol)
{
	struct request *request = context;

	if (!symbol->is_defined || !symbol->is_function)
		return;
	if (fnmatch(request->function, symbol->name, 0) != 0) {
		if (!request->matches && text_nearer(request->function, request->nearest,
						     symbol->name) == symbol->name) {
			free(request->nearest);
			request->nearest = string_copy(symbol->name);
		}
	} else if (request->file) {
		const struct cursor code = elf_file_at(request->file, symbol->address);

		if (!code.failed)
			add_one(request, symbol->name,
				(uint64_t)(code.at - elf_file_image(request->file).at) +
					request->offset);
	} else {
		add_one(request, symbol->name, request->offset);
	}
}

static void search_kernel(struct request *request)
{
	struct buffer text = { 0 };

	file_load(&text, "/proc/kallsyms");
	for (char *rest = buffer_string(&text), *line;
	     (line = strsep(&rest, "\n")) && strlen(line) > 19;) {
		line[strcspn(line, "\t")] = 0;
		consider(request,
			 &(struct elf_symbol){ line + 19, .is_function = strchr("tTW", line[17]),
					       .is_defined = true });
	}
	buffer_free(&text);
}

static int search_file(struct request *request, struct error *error)
{
	const int fd = open(request->path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return error_set(error, ENOENT,
				 "cannot probe %s: it is not a readable x86-64 ELF file",
				 request->typed_path);

	struct elf_file *debug = debug_file_find(file, request->path, "", ".symtab");

	request->file = file;
	elf_file_each_symbol(file, consider, request);
	if (debug)
		elf_file_each_symbol(debug, consider, request);
	elf_file_close(debug);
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
		add_one(request, request->function, request->offset);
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

	request.function = strsep(&offset, "+");
	request.offset = offset ? strtoull(offset, &end, 0)
			 : text_starts_with(request.function, "0x")
				 ? strtoull(request.function, &end, 16)
				 : 0;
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
	if (result == 0 && !request.matches)
		result = error_set(error, ENOENT, "%s has no function %s (the nearest is %s)",
				   path ? path : "the kernel", request.function,
				   request.nearest ? request.nearest : "none");
	if (result == 0 && set->probes.count == PROBE_LIMIT)
		result =
			error_set(error, E2BIG, "cannot use %s: there must be fewer than %d probes",
				  pattern, PROBE_LIMIT);
	return_sites_close(request.return_sites);
	free(request.path);
	free(request.nearest);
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
