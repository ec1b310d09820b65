#include "source/languages/languages.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "event/clock.h"
#include "event/goroutine.h"
#include "source/languages/starting.h"

#define POLL_NS (20 * NS_PER_MS)
/* A child that ends sooner is not worth a probe. */
#define PROBED_AGE_NS (200 * NS_PER_MS)

enum {
	LEAST_LIMIT_MB = 256
};

struct languages {
	struct source_context *context;
	int sample_program;
	struct walks walks;
	const struct goroutines *goroutines; /* or NULL */
	uint64_t told_lost, told_lost_switches;
	bool is_prepared, is_halted;

	/* The sampler's thread meets files too. */
	pthread_mutex_t lock;
	struct map files; /* struct language_runtime, by version of a file */
	struct walkers walkers;
	struct switch_probes probes;
	struct starting starting;
	bool has_told[LANGUAGE_COUNT];
};

struct languages *languages_of(struct source_context *context)
{
	if (!context->languages && !context->is_short_of_memory &&
	    (!context->shared_limit_bytes || context->shared_limit_bytes >= LEAST_LIMIT_MB << 20))
		context->languages =
			memory_copy(&(struct languages){ context,
							 .walks = { context->sink.pipeline,
								    clock_namespace_offset_ns(0) },
							 .lock = PTHREAD_MUTEX_INITIALIZER },
				    sizeof(struct languages));
	return context->languages;
}

void languages_follow(struct languages *all, const struct walk_wishes *wishes)
{
	if (all)
		all->walkers.wishes = *wishes;
}

void languages_share(struct languages *all, struct goroutines *goroutines)
{
	if (!all || !all->walkers.wishes.records_fd)
		return;
	all->goroutines = goroutines;
	all->probes.has_no_budget = all->context->options->has_no_budget;
	goroutines->probes = &all->probes;
	goroutines->tracks = &all->context->goroutines;
}

static uint64_t kernel_now_ns(const struct languages *all)
{
	return clock_now_ns() - (uint64_t)all->walks.clock_offset_ns;
}

void languages_serve(struct languages *all, int sample_walker_fd)
{
	if (!all)
		return;
	pthread_mutex_lock(&all->lock);
	if (!all->is_halted)
		walkers_serve(&all->walkers, sample_walker_fd);
	pthread_mutex_unlock(&all->lock);
}

/*
 * A task's children inherit only the program that its event had when they began. So each event gets
 * this one from the start, which goes on to the walker once that is loaded.
 */
int languages_sample_program(struct languages *all)
{
	if (!all || all->sample_program)
		return all ? MAX(all->sample_program, 0) : 0;

	const int map_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "sample_walker",
					  sizeof(uint32_t), sizeof(uint32_t), 1, NULL);
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, map_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_EXIT },
	};

	all->sample_program = map_fd < 0
				      ? map_fd
				      : bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "keep_sample",
						      "Dual MIT/GPL", code, COUNT_OF(code), NULL);
	if (all->sample_program > 0)
		languages_serve(all, map_fd);
	file_close(map_fd);
	return MAX(all->sample_program, 0);
}

static bool is_target(const struct languages *all, uint32_t pid)
{
	ARRAY_EACH(target, all->context->processes->pids)
		if ((uint32_t)*target == pid)
			return true;
	return false;
}

static const struct language_runtime *runtime_in(struct languages *all, uint32_t pid,
						 const struct mapping *mapping, uint64_t *bias)
{
	const int fd = proc_open_mapped((pid_t)pid, mapping);
	const uint64_t version = fd < 0 ? 0 : mapped_file_version(fd);
	struct language_runtime *runtime = map_get(&all->files, version);
	struct elf_file *file = NULL;

	if (fd < 0 || (runtime && !runtime->language)) {
		file_close(fd);
		return NULL;
	}
	if (elf_file_open(fd, &file) < 0)
		return NULL;
	if (!runtime)
		*(runtime = map_ensure(&all->files, version, sizeof(*runtime))) =
			language_recognise_any(file, mapping->path);
	ARRAY_EACH(segment, elf_file_layout(file)->segments)
		if (segment->is_code)
			*bias = mapping->start - mapping->offset + segment->offset -
				segment->address;
	if (runtime->is_known && runtime->probed[0] && all->walkers.wishes.records_fd &&
	    all->walkers.results[language_number(runtime->language)] >= 0)
		switch_probes_add(&all->probes, (pid_t)pid, file, runtime,
				  is_target(all, pid) ? 0 : kernel_now_ns(all) + PROBED_AGE_NS);
	elf_file_close(file);
	return runtime->language ? runtime : NULL;
}

static void tell_missing(struct languages *all, const struct language_runtime *runtime,
			 const char *path, int result)
{
	const struct language *language = runtime->language;
	struct error error;

	if (all->has_told[language_number(language)])
		return;
	all->has_told[language_number(language)] = true;
	if (!runtime->is_known) {
		notice("cannot read the frames of %s %s in %s, so its stacks are native (weft "
		       "knows "
		       "%s)",
		       language->name, runtime->version[0] ? runtime->version : "of this version",
		       path, language->versions);
		return;
	}

	SCOPED char *action = string_format("cannot read %s's frames", language->name);

	bpf_programs_explain(result, action, &error);
	notice("%s", error.text);
}

static void add_runtime(struct languages *all, const struct starting_runtime *one)
{
	const int result = one->runtime.is_known
				   ? walkers_load(&all->walkers, one->runtime.language, &all->walks)
				   : -ENOTSUP;

	if (result < 0)
		tell_missing(all, &one->runtime, one->path, result);
	else
		walkers_add_process(&all->walkers, one->pid, &one->runtime, one->bias);
}

static void add_started(void *context, const struct starting_runtime *one)
{
	struct languages *all = context;

	pthread_mutex_lock(&all->lock);
	if (!all->is_halted)
		add_runtime(all, one);
	pthread_mutex_unlock(&all->lock);
}

static void note_code(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct languages *all = context;
	uint64_t bias = 0;

	if (!language_may_be_in(mapping->path))
		return;
	pthread_mutex_lock(&all->lock);

	const struct language_runtime *runtime =
		all->is_halted ? NULL : runtime_in(all, pid, mapping, &bias);

	if (runtime) {
		struct starting_runtime one = { pid, bias, *runtime, mapping->path };

		all->starting.has_started = add_started;
		all->starting.context = all;
		if (!runtime->is_known || !runtime->language->read_runtime ||
		    starting_add(&all->starting, &one))
			add_runtime(all, &one);
	}
	pthread_mutex_unlock(&all->lock);
}

void languages_join(struct languages *all, struct stacks *stacks, struct symbol_options *options)
{
	if (!all)
		return;
	stacks->walks = &all->walks;
	stacks->goroutines = all->goroutines;
	stacks->merge.keeps_runtimes = all->context->options->shows_interpreters;
	options->notes_code = note_code;
	options->notes_context = all;
}

static void look_at(struct languages *all, pid_t pid)
{
	struct proc_maps maps = { 0 };

	proc_maps_read(&maps, pid);
	ARRAY_EACH(mapping, maps.mappings)
		mapped_file_note(&(struct symbol_options){ .notes_code = note_code, all },
				 (uint32_t)pid, mapping);
	proc_maps_free(&maps);
}

void languages_prepare(struct languages *all)
{
	if (!all || all->is_prepared)
		return;

	const struct source_context *context = all->context;

	all->is_prepared = true;
	ARRAY_EACH(pid, context->targets->processes.pids)
		look_at(all, *pid);

	/* Loading takes longer than an interpreter needs to start. */
	const struct language *language =
		context->launched_path
			? language_of_program(context->launched_path, &(bool){ false })
			: NULL;

	if (language)
		walkers_load(&all->walkers, language, &all->walks);
}

static int open_languages(struct source_context *context, void **source, struct error *error)
{
	(void)error;
	languages_prepare(*source = context->languages);
	return 0;
}

static void tell_loss(const struct languages *all, uint64_t now_ns, uint64_t count,
		      const char *what, const char *reason)
{
	const struct pid_list *processes = all->context->processes;
	const struct event loss =
		event_loss(processes->pids.count ? (uint32_t)processes->pids.items[0] : 0, now_ns,
			   0, count, what, reason);

	pipeline_event(all->context->sink.pipeline, &loss);
}

static void tell_lost(struct languages *all, uint64_t now_ns)
{
	if (!walks_have_started(&all->walks))
		return;

	const uint64_t stacks = walkers_lost(&all->walkers, 0),
		       switches = walkers_lost(&all->walkers, TASKS_GOROUTINE);

	if (stacks > all->told_lost)
		tell_loss(all, now_ns, stacks - all->told_lost, "stacks of a language",
			  "their ring was full");
	if (switches > all->told_lost_switches)
		tell_loss(all, now_ns, switches - all->told_lost_switches, LOST_SWITCHES,
			  "the kernel's ring was full");
	all->told_lost = stacks;
	all->told_lost_switches = switches;
}

static void tend_probes(struct languages *all)
{
	const struct bpf_programs *programs = &all->walkers.programs[LANGUAGE_go];

	if (__atomic_load_n(&all->walkers.results[LANGUAGE_go], __ATOMIC_ACQUIRE) <= 0 ||
	    !all->walkers.wishes.records_fd)
		return;
	pthread_mutex_lock(&all->lock);

	const char *reason = switch_probes_tend(
		&all->probes,
		bpf_program__fd(bpf_object__find_program_by_name(programs->object, "on_goroutine")),
		programs->control->goroutine_hits, kernel_now_ns(all));

	pthread_mutex_unlock(&all->lock);
	if (reason)
		tell_loss(all, clock_now_ns(), 0, LOST_SWITCHES, reason);
}

static int enter(void *source, const struct source_process *process, struct error *error)
{
	(void)error;
	if (process->way == PROCESS_FIRST_EXEC)
		look_at(source, process->pid);
	return 0;
}

static int begin(void *source, struct error *error)
{
	(void)error;
	tend_probes(source);
	return 0;
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct languages *all = source;

	walks_read(&all->walks);
	tend_probes(all);
	tell_lost(all, now_ns);
	return now_ns + POLL_NS;
}

/* Returns whether anything was loaded. */
static bool unload(struct languages *all)
{
	pthread_mutex_lock(&all->lock);

	const bool was_loaded = all->walkers.latest;

	tell_lost(all, clock_now_ns());
	walks_stop(&all->walks);
	switch_probes_free(&all->probes);
	walkers_free(&all->walkers);
	all->is_halted = true;
	pthread_mutex_unlock(&all->lock);
	starting_stop(&all->starting);
	return was_loaded;
}

static const char *give_way(void *source)
{
	return unload(source) ? "the interpreters' frames of the rest of the run" : NULL;
}

/* To take a tracepoint's first program away before its second, the kernel waits for tens of ms. */
static void halt(void *source)
{
	struct languages *all = source;

	pthread_mutex_lock(&all->lock);
	switch_probes_free(&all->probes);
	walkers_detach(&all->walkers);
	all->is_halted = true;
	pthread_mutex_unlock(&all->lock);
}

static void stop(void *source, enum source_ending ending)
{
	(void)ending;
	unload(source);
}

void languages_destroy(struct languages *all)
{
	if (!all)
		return;
	unload(all);
	walks_free(&all->walks);
	map_free(&all->files, free);
	if (all->sample_program > 0)
		close(all->sample_program);
	free(all);
}

const struct source_type languages_source = { open_languages, .enter = enter,	    .begin = begin,
					      .drain = drain, .give_way = give_way, .halt = halt,
					      .stop = stop };
