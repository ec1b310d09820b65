/* The collector's configuration file. docs/collect.md gives its meaning. */
#pragma once

#include "bpf/collect.h"
#include "kernel/perf_spec.h"
#include "kernel/proc.h"

struct name_list {
	ARRAY(char *) names;
};

/* Not every module has every key. */
struct module_config {
	bool is_on;
	uint64_t frequency, ringbuf;
	struct pid_list pids;
	struct name_list names;
};

enum net_metric {
	METRIC_BYTES,
	METRIC_OPERATIONS,
	METRIC_NET_ERRORS
};

enum block_metric {
	METRIC_THROUGHPUT,
	METRIC_IOPS,
	METRIC_LATENCY,
	METRIC_SATURATION,
	METRIC_BLOCK_ERRORS
};

struct user_config {
	char *socket, *log_filter;
	bool random_process_id;
};

/* A list of named values has a bit for each, in the order of their enum. */
struct collect_config {
	uint64_t buffer_size;
	struct name_list names;
	struct module_config modules[MODULE_COUNT];
	bool exact_kernel_time;
	struct {
		bool kernel_samples, user_samples, debug_syms, perf_map, map_files;
	} profiler;
	struct {
		uint64_t peer_frequency, max_process_entries, max_peer_entries, max_peer_tracks;
		uint64_t protocols, directions, scopes, metrics;
		bool scaled;
	} net;
	struct {
		uint64_t operations, metrics, max_devices, max_requests, timeline_sample_every,
			timeline_min_latency_us;
		struct name_list devices;
		bool timeline;
	} block;
	struct counter_list {
		struct perf_specs specs;
		bool has_ipc;
	} counters;
	ARRAY(struct user_config) users;
};

extern const char *const module_names[], *const block_operation_names[];

/* Free it even if this fails. */
int collect_config_read(struct collect_config *config, const char *path, struct error *error);
void collect_config_free(struct collect_config *config);
/* A commented file with every default. */
void collect_config_print(struct buffer *out);

/* Its own, or else the global ones. */
static inline const struct name_list *collect_config_names(const struct collect_config *config,
							   enum collect_module module)
{
	return config->modules[module].names.names.count ? &config->modules[module].names
							 : &config->names;
}
