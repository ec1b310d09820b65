/*
 * A plan's name holds a hash of all that it was made from: the file's bytes, its separate symbols,
 * the request and this build of weft. A build id alone would not do, since stripping a file or
 * editing its code leaves that as it is. Only the same build reads a plan, so it is stored as it
 * lies in memory, followed by what it points to.
 */
#include "source/calls/plan/plan_cache.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <xxhash.h>

#include "base/cache.h"
#include "base/text.h"
#include "source/calls/plan/planner.h"
#include "symbol/debug_file.h"

enum {
	SMALLEST_CODE_BYTES = 64 << 10,
	LARGEST_HASHED_BYTES = 16 << 20
};

/* One walk over a plan serves to store it and to load it. */
struct transfer {
	struct buffer *out; /* or NULL */
	struct cursor in;
};

/* Returns the bytes: those that were given, or a copy of those that are loaded. */
static void *transfer_bytes(struct transfer *transfer, void *bytes, size_t size)
{
	if (!bytes || !size)
		return transfer->out ? bytes : NULL;
	if (!transfer->out)
		return memory_copy(cursor_take(&transfer->in, size).at, size);
	buffer_put(transfer->out, bytes, size);
	return bytes;
}

#define TRANSFER_ARRAY(transfer, array)                                                            \
	((array).capacity = (array).count,                                                         \
	 (array).items =                                                                           \
		 transfer_bytes(transfer, (array).items, (array).count * sizeof(*(array).items)))

static void transfer_text(struct transfer *transfer, char **text)
{
	if (*text && transfer->out)
		buffer_put_string(transfer->out, *text);
	else if (*text)
		*text = cursor_string(&transfer->in);
}

/* A loaded plan owns its reasons, which in a new one are constants. */
static void transfer_reason(struct transfer *transfer, struct plan *plan, const char **reason)
{
	char *text = (char *)(uintptr_t)*reason;

	transfer_text(transfer, &text);
	if (text && !transfer->out)
		ARRAY_PUSH(plan->reasons, text);
	*reason = text;
}

static struct plan *transfer_plan(struct transfer *transfer, struct plan *plan)
{
	plan = transfer_bytes(transfer, plan, sizeof(*plan));
	transfer_text(transfer, &plan->path);
	transfer_text(transfer, &plan->soname);
	transfer_text(transfer, &plan->build_id);
	transfer_reason(transfer, plan, &plan->refusal);
	TRANSFER_ARRAY(transfer, plan->functions);
	TRANSFER_ARRAY(transfer, plan->imports);
	TRANSFER_ARRAY(transfer, plan->windows);
	TRANSFER_ARRAY(transfer, plan->sites);
	TRANSFER_ARRAY(transfer, plan->tail_jumps);
	TRANSFER_ARRAY(transfer, plan->bare_returns);
	TRANSFER_ARRAY(transfer, plan->edits);
	TRANSFER_ARRAY(transfer, plan->profiling_switches);
	ARRAY_EACH(function, plan->functions) {
		transfer_text(transfer, &function->name);
		transfer_text(transfer, &function->aliases);
		transfer_reason(transfer, plan, &function->refusal);
	}
	ARRAY_EACH(import, plan->imports)
		transfer_text(transfer, &import->name);
	return plan;
}

static uint64_t hash_of(struct cursor bytes)
{
	return XXH3_64bits(bytes.at, cursor_left(&bytes));
}

static bool asks_for_functions(const struct plan_request *request)
{
	return request->hooks ||
	       (!request->skips_functions && (request->is_executable || request->wants_functions));
}

/* To hash a large runtime or library would take longer than to plan its few hooks again. */
static uint64_t version_of(const struct elf_file *file, bool lists_functions)
{
	struct stat status;

	if (lists_functions || fstat(elf_file_descriptor(file), &status) < 0 ||
	    status.st_size <= LARGEST_HASHED_BYTES || status.st_ctime + 1 >= time(NULL))
		return hash_of(elf_file_image(file));

	const uint64_t identity[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				      (uint64_t)status.st_ctim.tv_sec,
				      (uint64_t)status.st_ctim.tv_nsec };

	return XXH3_64bits(identity, sizeof(identity));
}

/* Returns NULL for a plan that is not worth keeping, or that depends on more. */
static char *name_of(const struct elf_file *file, const struct plan_request *request)
{
	const struct elf_layout *layout = elf_file_layout(file);
	const uint64_t code_bytes = layout->code.end - layout->code.start;
	const bool lists_functions = asks_for_functions(request);
	struct stat weft;

	if (!(lists_functions || request->is_executable ||
	      text_starts_with(layout->soname, "libc.") || code_bytes > LARGEST_HASHED_BYTES) ||
	    code_bytes < SMALLEST_CODE_BYTES || request->wants_probe || request->symbol_directory ||
	    stat("/proc/self/exe", &weft) < 0)
		return NULL;

	struct elf_file *debug =
		lists_functions ? debug_file_find(file, request->path, request->root, ".symtab")
				: NULL;
	const uint64_t inputs[] = { version_of(file, lists_functions),
				    debug ? hash_of(elf_file_section(debug, ".symtab", NULL)) : 0,
				    weft.st_ino,
				    (uint64_t)weft.st_size,
				    (uint64_t)weft.st_ctim.tv_sec,
				    (uint64_t)weft.st_ctim.tv_nsec,
				    request->is_executable,
				    request->wants_functions,
				    request->starts_profiling,
				    request->takes_values,
				    request->takes_stacks,
				    request->takes_go,
				    request->hooks != NULL,
				    request->skips_functions };

	elf_file_close(debug);
	return string_format("%.64s-%016" PRIx64, elf_file_build_id(file),
			     (uint64_t)XXH3_64bits(inputs, sizeof(inputs)));
}

struct plan *plan_cache_get(const struct elf_file *file, const struct plan_request *request)
{
	char *name = name_of(file, request);
	struct buffer bytes = { 0 };
	struct plan *plan;

	if (name && cache_load(name, &bytes)) {
		plan = transfer_plan(
			&(struct transfer){ .in = cursor_over(bytes.data, bytes.size) },
			&(struct plan){ 0 });
		free(plan->path);
		plan->path = string_copy(request->path);
	} else {
		plan = plan_create(file, request);
		/*
		 * One that was written over meanwhile is not the file that the name stands for. A
		 * library with the compiler's marks lists its functions unasked, and their symbols
		 * are not in the name.
		 */
		if (name && !elf_file_has_changed(file) &&
		    (asks_for_functions(request) || !plan->functions.count)) {
			transfer_plan(&(struct transfer){ &bytes }, plan);
			cache_store(name, &bytes);
		}
	}
	buffer_free(&bytes);
	free(name);
	return plan;
}
