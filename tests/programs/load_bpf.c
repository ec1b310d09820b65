/*
 * Has the kernel verify every program of one of weft's BPF objects, and attaches none. The verifier
 * skips what the settings turn off, so each bit of a CHOICE turns one setting on.
 *
 * usage: load_bpf tasks|collect|LANGUAGE OBJECT CHOICE...
 * It prints "loaded NAME" for each program, or "absent NAME" if this kernel lacks its hook.
 */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../bpf/collect.h"
#include "../../bpf/walk_records.h"

/* Takes the next bits of a choice. */
static __u32 take(__u64 *choice, unsigned bits)
{
	const __u32 taken = *choice & ((1U << bits) - 1);

	*choice >>= bits;
	return taken;
}

static int set_tasks(struct bpf_map *map, __u64 choice)
{
	static struct tasks_config config;
	__u8 *const flags[] = {
		&config.only_tallies,	&config.follows_all,	&config.follows_children,
		&config.has_uid,	&config.has_cpus,	&config.has_left_out,
		&config.has_cgroups,	&config.has_tests,	&config.has_switches,
		&config.shows_switches, &config.hidden_endings, &config.tallies,
		&config.tells_entries,	&config.tells_off_cpu,	&config.kernel_syscall_stacks,
		&config.tells_peers,
	};

	config.stacks = take(&choice, 2);
	config.stack_bytes = 8192;
	config.pid_namespace = take(&choice, 1);
	config.shortest_ns = take(&choice, 1);
	for (size_t i = 0; i < sizeof(flags) / sizeof(*flags); i++)
		*flags[i] = take(&choice, 1);
	config.faults = config.signals = (struct tasks_rule){ .is_shown = 1,
							      .is_watched = 1,
							      .switches_on = take(&choice, 1),
							      .cgroup = config.has_cgroups };
	config.tells_causes = config.tells_peers;
	config.socket_slots = 1;
	config.sum_slots = !config.only_tallies || config.tallies;
	return bpf_map__set_initial_value(map, &config, sizeof(config));
}

static int set_collect(struct bpf_map *map, __u64 choice)
{
	struct collect_settings settings = { .modules = (1 << MODULE_COUNT) - 1,
					     .net_flows = (1 << NET_FLOWS) - 1,
					     .block_operations = (1 << BLOCK_OPERATIONS) - 1,
					     .block_device_limit = 1 };

	settings.net_scopes = 1 << NET_HOST | take(&choice, 2) << NET_PROCESS;
	settings.pid_namespace = take(&choice, 1);
	settings.has_names = take(&choice, 1);
	settings.net_sees_splices = take(&choice, 1);
	settings.net_reads_results = take(&choice, 1);
	settings.block_adds_devices = take(&choice, 1);
	settings.block_sample_every = take(&choice, 2);
	settings.block_shortest_ns = take(&choice, 1);
	for (int module = 0; module < MODULE_COUNT; module++)
		settings.needed[module] = take(&choice, 1) << module;
	return bpf_map__set_initial_value(map, &settings, sizeof(settings));
}

static int set_languages(struct bpf_map *map, __u64 choice)
{
	const struct walk_config config = { take(&choice, 1), { take(&choice, 8) } };

	return bpf_map__set_initial_value(map, &config, sizeof(config));
}

static bool has_hook(const struct btf *kernel, const struct bpf_program *program)
{
	if (bpf_program__type(program) != BPF_PROG_TYPE_TRACING)
		return true;

	const char *hook = strchr(bpf_program__section_name(program), '/') + 1;
	char type[128];

	if (bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP)
		return btf__find_by_name_kind(kernel, hook, BTF_KIND_FUNC) > 0;
	snprintf(type, sizeof(type), "btf_trace_%s", hook);
	return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

static int load(const struct btf *kernel, const char *kind, const char *path, __u64 choice)
{
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program = NULL;
	struct bpf_map *map = NULL;

	if (!object)
		return -1;
	while ((program = bpf_object__next_program(object, program)))
		bpf_program__set_autoload(program, has_hook(kernel, program));
	while ((map = bpf_object__next_map(object, map)))
		if (bpf_map__max_entries(map) == 0)
			bpf_map__set_max_entries(map, 4096);
	map = bpf_object__find_map_by_name(object, ".rodata");

	int result = strcmp(kind, "tasks") == 0	    ? set_tasks(map, choice)
		     : strcmp(kind, "collect") == 0 ? set_collect(map, choice)
						    : set_languages(map, choice);

	if (result == 0 && (result = bpf_object__load(object)) == 0)
		while ((program = bpf_object__next_program(object, program)))
			printf("%s %s\n", bpf_program__fd(program) >= 0 ? "loaded" : "absent",
			       bpf_program__name(program));
	bpf_object__close(object);
	return result;
}

int main(int count, char **words)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	int status = !kernel;

	for (int i = 3; status == 0 && i < count; i++)
		if (load(kernel, words[1], words[2], strtoull(words[i], NULL, 0)) < 0) {
			fprintf(stderr, "cannot load %s with the choice %s\n", words[2], words[i]);
			status = 1;
		}
	btf__free(kernel);
	return status;
}
