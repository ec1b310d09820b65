#include "source/languages/walkers.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "embedded.h"
#include "kernel/proc.h"
#include "runtime/embed.h"

#define EMBED_WALKER(name) EMBED(name##_walker, #name ".bpf.o");
#define WALKER_BYTES(name) cursor_over(name##_walker, name##_walker_size),

LANGUAGES(EMBED_WALKER)

enum {
	RING_BYTES = 8 << 20
};

static bool is_needed(const void *context, const char *name)
{
	const struct walk_wishes *wishes = context;
	static const uint8_t none[sizeof(wishes->syscalls)];

	if (text_starts_with(name, "on_wait"))
		return wishes->of_waits;
	if (strcmp(name, "on_goroutine") == 0)
		return wishes->records_fd;
	if (strcmp(name, "on_syscall") == 0)
		return memcmp(wishes->syscalls, none, sizeof(none)) != 0;
	return !text_ends_with(name, "_send") || wishes->of_sends;
}

static void lead_samples_to(const struct bpf_programs *programs, int sample_walker_fd)
{
	const int fd =
		bpf_program__fd(bpf_object__find_program_by_name(programs->object, "on_sample"));

	bpf_map_update_elem(sample_walker_fd, &(uint32_t){ 0 }, &fd, BPF_ANY);
}

void walkers_serve(struct walkers *walkers, int sample_walker_fd)
{
	ARRAY_PUSH(walkers->sample_walkers, fcntl(sample_walker_fd, F_DUPFD_CLOEXEC, 0));
	if (walkers->latest)
		lead_samples_to(walkers->latest, sample_walker_fd);
}

static void reuse_map(const struct bpf_programs *programs, const char *name, int fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(programs->object, name);

	if (map && fd > 0)
		bpf_map__reuse_fd(map, fd);
}

static void prepare_maps(const struct walkers *walkers, const struct bpf_programs *programs)
{
	static const char *const shared[] = { "records", "processes", "walks", "walk_memory" };

	bpf_programs_size_map(programs, "records", RING_BYTES);
	if (bpf_object__find_map_by_name(programs->object, "task_records"))
		bpf_programs_size_map(programs, "task_records", (size_t)getpagesize());
	reuse_map(programs, "task_records", walkers->wishes.records_fd);
	reuse_map(programs, "followed", walkers->wishes.followed_fd);
	for (size_t i = 0; walkers->latest && i < COUNT_OF(shared); i++)
		reuse_map(programs, shared[i], bpf_programs_map(walkers->latest, shared[i]));
}

static int load(struct walkers *walkers, size_t number, struct walks *walks)
{
	const struct cursor images[] = { LANGUAGES(WALKER_BYTES) };
	struct bpf_programs *programs = &walkers->programs[number];
	struct walk_config config = { proc_own_pid_namespace() };
	struct bpf_ring ring;
	int result = bpf_programs_open(programs, images[number], is_needed, &walkers->wishes);

	if (result < 0)
		return result;
	memcpy(config.syscalls, walkers->wishes.syscalls, sizeof(config.syscalls));
	bpf_programs_leave_out(programs, bpf_programs_find_tracepoint(programs, "sock_send_length")
						 ? "on_old_send"
						 : "on_send");
	prepare_maps(walkers, programs);
	if ((result = bpf_programs_load(programs, &config, sizeof(config))) < 0 ||
	    (result = bpf_programs_attach(programs)) < 0)
		return result;
	if (walkers->latest)
		lead_samples_to(walkers->latest, bpf_programs_map(programs, "sample_walker"));
	else if ((result = bpf_ring_map(&ring, bpf_programs_map(programs, "records"))) < 0)
		return result;
	else
		walks_start(walks, ring);
	walkers->latest = programs;
	ARRAY_EACH(fd, walkers->sample_walkers)
		lead_samples_to(programs, *fd);
	return 1;
}

int walkers_load(struct walkers *walkers, const struct language *language, struct walks *walks)
{
	const size_t number = language_number(language);

	if (!walkers->results[number])
		__atomic_store_n(&walkers->results[number], load(walkers, number, walks),
				 __ATOMIC_RELEASE);
	return MIN(walkers->results[number], 0);
}

/* A process has one language. A JVM that another one starts does not take its place. */
void walkers_add_process(const struct walkers *walkers, uint32_t pid,
			 const struct language_runtime *runtime, uint64_t bias)
{
	struct walked_process process = { language_number(runtime->language), bias };
	struct proc_stat stat;

	if (proc_stat_read(proc_living_thread((pid_t)pid), &stat) < 0 || !stat.stack_start)
		return;

	const struct walked_process_key key = { stat.code_start, stat.stack_start,
						stat.heap_start };

	process.seed = XXH3_64bits(&key, sizeof(key));
	memcpy(process.layout, runtime->layout, sizeof(process.layout));
	bpf_map_update_elem(bpf_programs_map(walkers->latest, "processes"), &key, &process,
			    runtime->language->read_runtime ? BPF_NOEXIST : BPF_ANY);
}

uint64_t walkers_lost(const struct walkers *walkers, size_t kind)
{
	uint64_t count = 0;

	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (__atomic_load_n(&walkers->results[i], __ATOMIC_ACQUIRE) > 0)
			count += walkers->programs[i].control->lost[kind];
	return count;
}

void walkers_detach(struct walkers *walkers)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		bpf_programs_detach(&walkers->programs[i]);
}

void walkers_free(struct walkers *walkers)
{
	ARRAY_EACH(fd, walkers->sample_walkers)
		file_close(*fd);
	free(walkers->sample_walkers.items);
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		bpf_programs_free(&walkers->programs[i]);
	*walkers = (struct walkers){ walkers->wishes };
}
