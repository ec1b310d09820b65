#include "source/tasks/return_probes.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "arch/insn.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/tracefs.h"
#include "symbol/debug_file.h"
#include "symbol/eh_frame.h"
#include "symbol/go_file.h"

#define GO "it holds Go code, which moves its stacks and checks their return addresses"
#define EXCEPTIONS                                                                                 \
	"its file uses exceptions, which cannot pass through such a probe (use func_exit:)"
#define SWITCHES "its file switches stacks, so calls return out of order (use func_exit:)"

enum reach {
	REACH_FILE,	/* every function of a file that defines the symbol */
	REACH_CALLERS,	/* those that call anything, in a file that defines or imports it */
	REACH_FUNCTION, /* the function itself, under any of its names */
};

/* clang-format off */
static const struct hazard {
	enum reach reach;
	const char *cause;
	const char *symbols[8]; /* globs */
} hazards[] = {
	{ REACH_FILE, GO, { "__go_init_main", "__go_go" } },
	{ REACH_FILE, "it holds OCaml code, whose collector reads return addresses",
	  { "caml_call_gc", "caml*.frametable", "caml*__frametable" } },
	{ REACH_FILE, "it holds GHC's code, which does not use the machine's calls",
	  { "stg_returnToStackTop" } },
	{ REACH_FILE, "it holds V8, whose collector reads return addresses",
	  { "_ZN2v87Isolate10GetCurrentEv", "v8dbg_*" } },
	{ REACH_FILE, "it holds the JVM, which reads return addresses",
	  { "JNI_CreateJavaVM" } },
	{ REACH_FILE, "it holds Mono, which reads return addresses", { "mono_jit_init" } },
	{ REACH_FILE, "it holds the .NET runtime, which reads return addresses",
	  { "coreclr_initialize" } },
	{ REACH_CALLERS, EXCEPTIONS,
	  { "__cxa_throw", "__cxa_rethrow", "__gxx_personality_v0", "*rust_eh_personality",
	    "luaJIT_setmode" } },
	{ REACH_CALLERS, SWITCHES, { "swapcontext", "makecontext", "jump_fcontext" } },
	{ REACH_FUNCTION, "it returns twice",
	  { "setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork" } },
	{ REACH_FUNCTION, "it switches stacks", { "swapcontext", "setcontext", "jump_fcontext" } },
	{ REACH_FUNCTION, "it reads its own return address",
	  { "dlopen", "dlmopen", "dlsym", "dlvsym", "backtrace", "_Unwind_*", "mcount", "__fentry__" } },
};
/* clang-format on */

struct unsafe_function {
	uint64_t address;
	const char *cause;
};

struct return_sites {
	struct elf_file *file;
	struct fde_table fdes;
	const char *file_cause, *callers_cause; /* each may be NULL */
	ARRAY(struct unsafe_function) functions;
};

static bool names_hazard(const struct hazard *hazard, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(hazard->symbols) && hazard->symbols[i]; i++)
		if (fnmatch(hazard->symbols[i], name, 0) == 0)
			return true;
	return false;
}

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct return_sites *sites = context;
	/* It defines swapcontext for others to use. */
	const bool is_libc = text_starts_with(elf_file_layout(sites->file)->soname, "libc.");

	for (const struct hazard *hazard = hazards; hazard < hazards + COUNT_OF(hazards);
	     hazard++) {
		if (!names_hazard(hazard, symbol->name))
			continue;
		if (hazard->reach == REACH_FILE && symbol->is_defined)
			sites->file_cause = hazard->cause;
		else if (hazard->reach == REACH_CALLERS && !is_libc)
			sites->callers_cause = hazard->cause;
		else if (hazard->reach == REACH_FUNCTION && symbol->is_defined)
			ARRAY_PUSH(sites->functions,
				   (struct unsafe_function){ symbol->address, hazard->cause });
	}
}

static int refuse(const char *probe, const char *cause, struct error *error)
{
	return error_set(error, EINVAL,
			 "cannot set %s: a return probe could crash the program, since %s", probe,
			 cause);
}

int return_sites_open(const char *path, const char *probe, struct return_sites **out,
		      struct error *error)
{
	struct return_sites *sites = *out = memory_zeroed(1, sizeof(*sites));
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || elf_file_open(fd, &sites->file) < 0)
		return error_set(error, ENOENT,
				 "cannot set %s: %s is not a readable " MACHINE_NAME
				 " ELF file, so weft "
				 "cannot tell whether a return probe is safe there",
				 probe, path);
	if (elf_file_has_go(sites->file))
		return refuse(probe, GO, error);

	struct elf_file *debug = debug_file_find(sites->file, path, "", ".symtab");

	elf_file_each_symbol(sites->file, note_symbol, sites);
	if (debug)
		elf_file_each_symbol(debug, note_symbol, sites);
	elf_file_close(debug);
	fde_table_read(&sites->fdes, sites->file);
	return sites->file_cause ? refuse(probe, sites->file_cause, error) : 0;
}

static bool calls_nothing(const struct elf_file *file, const struct fde *fde)
{
	struct insn insn;

	for (uint64_t at = fde->start; at < fde->start + fde->size; at = insn_end(&insn))
		if (!insn_decode(elf_file_at(file, at), at, &insn) || insn_is_call(&insn) ||
		    insn.kind == INSN_JUMP_INDIRECT ||
		    (insn_is_direct_jump(&insn) && insn.target - fde->start >= fde->size))
			return false;
	return true;
}

static const char *cause_at(const struct return_sites *sites, uint64_t address)
{
	const struct fde *fde = fde_table_find(&sites->fdes, address);

	ARRAY_EACH(function, sites->functions)
		if (function->address == address)
			return function->cause;
	/* No return address is on top at a program's entry point, or in the middle or the cold part
	 * of a function. */
	if (fde ? !fde_is_like_entry(fde, address) : address == elf_file_layout(sites->file)->entry)
		return "no call leads there, so the top of the stack is not a return address";
	return sites->callers_cause && !(fde && calls_nothing(sites->file, fde))
		       ? sites->callers_cause
		       : NULL;
}

int return_sites_check(const struct return_sites *sites, uint64_t offset, const char *probe,
		       struct error *error)
{
	const char *cause = "there is no code at that offset";

	ARRAY_EACH(segment, elf_file_layout(sites->file)->segments)
		if (segment->is_code && offset - segment->offset < cursor_left(&segment->bytes))
			cause = cause_at(sites, segment->address + (offset - segment->offset));
	return cause ? refuse(probe, cause, error) : 0;
}

void return_sites_close(struct return_sites *sites)
{
	if (!sites)
		return;
	free(sites->fdes.fdes.items);
	free(sites->functions.items);
	elf_file_close(sites->file);
	free(sites);
}

static bool has_id(int root, const char *event, uint64_t id)
{
	char *path = string_format("events/%s/id", event);
	struct buffer text = { 0 };
	const bool has = tracefs_read(root, path, &text) == 0 &&
			 strtoull(buffer_string(&text), NULL, 10) == id;

	buffer_free(&text);
	free(path);
	return has;
}

/* Takes "PATH:0xOFFSET", and whatever follows. */
static int check_defined(const char *event, char *place, struct error *error)
{
	char *offset = strstr(place, ":0x");
	struct return_sites *sites = NULL;

	if (offset)
		*offset++ = 0;

	int result = return_sites_open(place, event, &sites, error);

	if (result == 0)
		result = return_sites_check(sites, offset ? strtoull(offset, NULL, 16) : 0, event,
					    error);
	return_sites_close(sites);
	return result;
}

/* A uretprobe's line is "r:SYSTEM/NAME PATH:0xOFFSET ARGUMENT...". One event may have several. */
int return_probes_check_tracepoint(uint64_t id, struct error *error)
{
	const int root = tracefs_open(error);
	struct buffer text = { 0 };
	int result = MIN(root, 0);

	if (result == 0)
		tracefs_read(root, "uprobe_events", &text);
	for (char *rest = buffer_string(&text), *line;
	     result == 0 && (line = strsep(&rest, "\n"));) {
		const char *event = strsep(&line, " ");

		if (line && text_starts_with(event, "r:") && has_id(root, event + strlen("r:"), id))
			result = check_defined(event + strlen("r:"), line, error);
	}
	buffer_free(&text);
	file_close(root);
	return result;
}
