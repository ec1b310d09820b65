/*
 * libbpf links and relocates each program, and then calls the handler of its section. The handler
 * here takes the finished instructions, and leaves libbpf two that do nothing.
 */
#include "source/bpf_loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "base/thread.h"

#define SECTION_PREFIX "tp_btf/"

enum {
	/* Each of two programs takes over a quarter of the time, so more threads would not help. */
	THREAD_LIMIT = 3,
	LOG_BYTES = 1 << 20
};

struct taken_program {
	struct bpf_program *program;
	struct bpf_insn *instructions;
	size_t count;
	struct bpf_prog_load_opts options;
	int fd; /* or a negative errno */
	bool is_deferred;
};

struct load {
	struct bpf_loader *loader;
	const struct bpf_types *types;
	size_t next; /* of the programs, for a thread to take */
};

/* libbpf gives a handler no context of the object. */
static _Thread_local struct load *running_load;

static int take_program(struct bpf_program *program, struct bpf_prog_load_opts *given, long cookie)
{
	struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
				      { .code = BPF_JMP | BPF_EXIT } };
	const size_t count = bpf_program__insn_cnt(program);
	const uint32_t id = bpf_types_find_tracepoint(
		running_load->types, bpf_program__section_name(program) + strlen(SECTION_PREFIX));

	(void)cookie;
	if (!id)
		return -ESRCH;

	const struct taken_program taken = {
		.program = program,
		.instructions =
			memory_copy(bpf_program__insns(program), count * sizeof(struct bpf_insn)),
		.count = count,
		.options = { .sz = sizeof(taken.options),
			     .expected_attach_type = BPF_TRACE_RAW_TP,
			     .attach_btf_id = id,
			     .prog_btf_fd = given->prog_btf_fd,
			     .func_info = memory_copy(given->func_info,
						      (size_t)given->func_info_cnt *
							      given->func_info_rec_size),
			     .func_info_cnt = given->func_info_cnt,
			     .func_info_rec_size = given->func_info_rec_size,
			     .line_info = memory_copy(given->line_info,
						      (size_t)given->line_info_cnt *
							      given->line_info_rec_size),
			     .line_info_cnt = given->line_info_cnt,
			     .line_info_rec_size = given->line_info_rec_size },
		.fd = -EBADF,
		.is_deferred =
			running_load->loader->deferred &&
			strcmp(bpf_program__name(program), running_load->loader->deferred) == 0
	};

	ARRAY_PUSH(running_load->loader->programs, taken);
	given->prog_btf_fd = given->func_info_cnt = given->line_info_cnt = 0;
	given->func_info = given->line_info = NULL;
	return bpf_program__set_insns(program, nothing, COUNT_OF(nothing));
}

static void register_handler(void)
{
	const struct libbpf_prog_handler_opts options = { .sz = sizeof(options),
							  .prog_prepare_load_fn = take_program };

	libbpf_register_prog_handler(SECTION_PREFIX, BPF_PROG_TYPE_SOCKET_FILTER, 0, &options);
}

void bpf_loader_register(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handler);
}

static int load_program(struct taken_program *taken)
{
	return bpf_prog_load(BPF_PROG_TYPE_TRACING, bpf_program__name(taken->program),
			     "Dual MIT/GPL", taken->instructions, taken->count, &taken->options);
}

static void *load_programs(void *context)
{
	struct load *load = context;

	for (size_t i; (i = __atomic_fetch_add(&load->next, 1, __ATOMIC_RELAXED)) <
		       load->loader->programs.count;)
		if (!load->loader->programs.items[i].is_deferred)
			load->loader->programs.items[i].fd =
				load_program(&load->loader->programs.items[i]);
	return NULL;
}

static int longest_first(const void *left, const void *right)
{
	const struct taken_program *a = left, *b = right;

	return (a->count < b->count) - (a->count > b->count);
}

static void load_on_threads(struct load *load)
{
	pthread_t threads[THREAD_LIMIT - 1];
	cpu_set_t cpus;
	const int wanted = sched_getaffinity(0, sizeof(cpus), &cpus) < 0
				   ? THREAD_LIMIT
				   : MIN(CPU_COUNT(&cpus), THREAD_LIMIT);
	int count = 0;

	ARRAY_SORT(load->loader->programs, longest_first);
	while (count < wanted - 1 && thread_start(&threads[count], load_programs, load) == 0)
		count++;
	load_programs(load);
	while (count)
		pthread_join(threads[--count], NULL);
}

static void print_refusal(struct taken_program *taken)
{
	char *log = memory_zeroed(1, LOG_BYTES);

	taken->options.log_buf = log;
	taken->options.log_size = LOG_BYTES;
	taken->options.log_level = 1;
	file_close(load_program(taken));
	fprintf(stderr, "cannot load %s: %s\n%s", bpf_program__name(taken->program),
		strerror(-taken->fd), log);
	free(log);
}

int bpf_loader_load(struct bpf_loader *loader, struct bpf_object *object,
		    const struct bpf_types *types)
{
	struct load load = { loader, types };

	running_load = &load;

	const int result = bpf_object__load(object);

	running_load = NULL;
	if (result < 0)
		return result;
	ARRAY_EACH(taken, loader->programs)
		bpf_program__unload(taken->program);
	load_on_threads(&load);
	ARRAY_EACH(taken, loader->programs) {
		if (taken->fd >= 0 || taken->is_deferred)
			continue;
		if (getenv("WEFT_DEBUG_BPF"))
			print_refusal(taken);
		return taken->fd;
	}
	return 0;
}

int bpf_loader_load_deferred(struct bpf_loader *loader, const struct bpf_program *program)
{
	ARRAY_EACH(taken, loader->programs)
		if (taken->program == program && taken->fd < 0)
			return (taken->fd = load_program(taken)) < 0 ? taken->fd : 0;
	return 0;
}

int bpf_loader_fd(const struct bpf_loader *loader, const struct bpf_program *program)
{
	ARRAY_EACH(taken, loader->programs)
		if (taken->program == program)
			return taken->fd;
	return -1;
}

void bpf_loader_free(struct bpf_loader *loader)
{
	ARRAY_EACH(taken, loader->programs) {
		file_close(taken->fd);
		free(taken->instructions);
		free((void *)taken->options.func_info);
		free((void *)taken->options.line_info);
	}
	free(loader->programs.items);
	*loader = (struct bpf_loader){ 0 };
}
