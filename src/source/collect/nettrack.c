/* The counters of the host, of each process and of each peer, from the sums in the kernel. */
#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <signal.h>
#include <xxhash.h>

#include "base/duration.h"
#include "source/collect/module.h"

/* Its counts are of the whole run, and of when it was last told. */
struct track {
	struct series_owner owner;
	char *group;
	struct net_counts counts, told;
	uint64_t told_ns;
	bool was_busy;
};

/* One of the kernel's, as it was last read. */
struct entry {
	struct net_counts counts;
	struct track *track;
};

struct table {
	struct polled *module;
	struct map entries;
	ARRAY(struct track *) tracks;
	struct track *other;
	uint64_t read_ns, made;
	bool is_of_peers;
};

struct nettrack {
	struct track host;
	struct table processes, peers;
	uint64_t bypassed_ns[NET_BYPASSES]; /* as last told */
};

static const char *const names[NET_FLOWS][NET_SUMS] = {
	{ "tcp_send", "tcp_send_calls", NULL, "tcp_send_errors", "tcp_send_would_block" },
	{ "tcp_recv", "tcp_recv_calls", "tcp_recv_eof", "tcp_recv_errors", "tcp_recv_would_block" },
	{ "udp_send", "udp_send_datagrams", NULL, "udp_send_errors", "udp_send_would_block" },
	{ "udp_recv", "udp_recv_datagrams", "udp_recv_truncated", "udp_recv_errors",
	  "udp_recv_would_block" },
};

static bool has_scope(const struct polled *module, enum net_scope scope)
{
	return module->config->net.scopes >> scope & 1;
}

static void put_bytes(struct polled *module, const struct track *track, const char *name,
		      uint64_t bytes, uint64_t before, uint64_t now_ns)
{
	SCOPED char *rate_name = string_format("%s_rate", name);
	const double seconds = (double)MAX(now_ns - track->told_ns, 1) / (double)NS_PER_S;

	readings_put_point(
		&module->readings, track->owner, now_ns,
		module->config->net.scaled
			? (struct series_point){ rate_name, "bits/s", "level",
						 8 * (double)(bytes - before) / seconds }
			: (struct series_point){ name, "bytes", "total", (double)bytes });
}

/* Only the host has counters for a protocol that it has not used. */
static void put_counts(struct polled *module, struct track *track, const struct net_counts *counts,
		       uint64_t now_ns, bool is_host)
{
	static const uint8_t metrics[NET_SUMS] = { METRIC_BYTES, METRIC_OPERATIONS,
						   METRIC_OPERATIONS, METRIC_NET_ERRORS,
						   METRIC_NET_ERRORS };
	static const __u64 nothing[2][NET_SUMS];
	const __typeof__(module->config->net) *config = &module->config->net;

	for (size_t flow = 0; flow < NET_FLOWS; flow++) {
		if (!(config->protocols >> flow / 2 & 1) || !(config->directions >> flow % 2 & 1) ||
		    (!is_host &&
		     memcmp(track->counts.of[flow / 2 * 2], nothing, sizeof(nothing)) == 0))
			continue;
		if (config->metrics >> METRIC_BYTES & 1)
			put_bytes(module, track, names[flow][NET_BYTES],
				  counts->of[flow][NET_BYTES], track->told.of[flow][NET_BYTES],
				  now_ns);
		for (size_t sum = NET_CALLS; sum < NET_SUMS; sum++)
			if (names[flow][sum] && (config->metrics >> metrics[sum] & 1))
				readings_put_point(
					&module->readings, track->owner, now_ns,
					(struct series_point){ names[flow][sum], "count", "total",
							       (double)counts->of[flow][sum] });
	}
	for (size_t way = 0; is_host && way < 2 && (config->metrics >> METRIC_BYTES & 1); way++)
		if (config->directions >> way & 1)
			put_bytes(module, track, way ? "total_recv" : "total_send",
				  counts->of[way][NET_BYTES] + counts->of[2 + way][NET_BYTES],
				  track->told.of[way][NET_BYTES] +
					  track->told.of[2 + way][NET_BYTES],
				  now_ns);
	track->told = *counts;
	track->told_ns = now_ns;
}

/* A track that stands still is left alone, but for the points on both sides of its activity. */
static void tell(struct polled *module, struct track *track, uint64_t before_ns, uint64_t now_ns,
		 bool is_host)
{
	const bool is_busy = memcmp(&track->counts, &track->told, sizeof(track->told)) != 0;

	if ((is_busy || is_host) && track->told_ns != before_ns)
		put_counts(module, track, &track->told, before_ns, is_host);
	if (is_busy || is_host || track->was_busy)
		put_counts(module, track, &track->counts, now_ns, is_host);
	track->was_busy = is_busy;
}

/* Takes the group's name. */
static struct track *add_track(struct table *table, uint32_t pid, char *group, uint64_t instance)
{
	struct track *track = memory_copy(
		&(struct track){ { pid ? "process" : "host", pid, group, instance }, group },
		sizeof(*track));

	if (pid)
		readings_put_task(&table->module->readings, &(struct task){ pid });
	ARRAY_PUSH(table->tracks, track);
	return track;
}

static char *name_of_peer(const struct net_key *key)
{
	const bool is_mapped = key->family == AF_INET6 && !key->address[0] && !key->address[1] &&
			       key->address[2] == htonl(0xffff);
	const bool is_ipv6 = key->family == AF_INET6 && !is_mapped;
	const char *protocol = key->is_udp ? "udp" : "tcp";
	char address[INET6_ADDRSTRLEN] = "";

	inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, &key->address[is_mapped ? 3 : 0], address,
		  sizeof(address));
	if (!key->remote_port)
		return string_format("%s unknown peers of port %u", protocol, key->local_port);
	return string_format(is_ipv6 ? "%s [%s]:%u" : "%s %s:%u", protocol, address,
			     ntohs(key->remote_port));
}

static struct track *track_for(struct table *table, const struct net_key *key)
{
	if (key->pid && !table->is_of_peers)
		return add_track(table, key->pid, string_copy(""), 0);
	if (key->pid && table->made++ < table->module->config->net.max_peer_tracks)
		return add_track(table, key->pid, name_of_peer(key),
				 (uint64_t)key->family << 16 | key->local_port);
	if (!table->other)
		table->other = add_track(table, 0, string_copy("other"),
					 table->is_of_peers ? NET_PEER : NET_PROCESS);
	return table->other;
}

/* An entry is removed when a reading finds it still and its process gone. */
static bool visit(void *context, const void *raw_key, const void *value)
{
	struct table *table = context;
	const struct net_key *key = raw_key;
	const struct net_counts *counts = value;
	const uint64_t hash = XXH3_64bits(key, sizeof(*key));
	struct entry *entry = map_ensure(&table->entries, hash, sizeof(*entry));

	if (memcmp(counts, &entry->counts, sizeof(*counts)) == 0) {
		const bool is_gone =
			entry->track && key->pid && kill((pid_t)key->pid, 0) < 0 && errno == ESRCH;

		if (is_gone)
			free(map_remove(&table->entries, hash));
		return is_gone;
	}
	if (!entry->track)
		entry->track = track_for(table, key);
	for (size_t flow = 0; flow < NET_FLOWS; flow++)
		for (size_t sum = 0; sum < NET_SUMS; sum++)
			entry->track->counts.of[flow][sum] +=
				counts->of[flow][sum] - entry->counts.of[flow][sum];
	entry->counts = *counts;
	return false;
}

static void read_table(struct table *table, uint64_t now_ns)
{
	bpf_programs_each(table->module->programs,
			  table->is_of_peers ? "net_peers" : "net_processes", visit, table);
	ARRAY_EACH(track, table->tracks)
		tell(table->module, *track, table->read_ns, now_ns, false);
	table->read_ns = now_ns;
}

static void read_host(struct polled *module, struct track *host, uint64_t now_ns)
{
	const size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), 1);
	SCOPED struct net_counts *each = memory_zeroed(cpus, sizeof(*each));

	bpf_map_lookup_elem(bpf_programs_map(module->programs, "net_host"), &(uint32_t){ 0 }, each);
	host->counts = (struct net_counts){ 0 };
	for (size_t cpu = 0; cpu < cpus; cpu++)
		for (size_t flow = 0; flow < NET_FLOWS; flow++)
			for (size_t sum = 0; sum < NET_SUMS; sum++)
				host->counts.of[flow][sum] += each[cpu].of[flow][sum];
	tell(module, host, module->read_ns, now_ns, true);
}

static void tell_bypasses(struct polled *module, uint64_t now_ns)
{
	static const char *const reasons[NET_BYPASSES] = {
		[NET_SPLICED] = "this kernel allows no fexit, and they were spliced by a 32-bit "
				"program or by too many threads at once",
		[NET_MAPPED] = "they were mapped by TCP_ZEROCOPY_RECEIVE",
	};
	struct nettrack *state = module->state;

	for (uint32_t way = 0; way < NET_BYPASSES; way++) {
		const uint64_t told_ns = state->bypassed_ns[way];

		bpf_map_lookup_elem(bpf_programs_map(module->programs, "net_bypassed"), &way,
				    &state->bypassed_ns[way]);
		if (state->bypassed_ns[way] != told_ns)
			readings_put_loss(&module->readings, module->read_ns,
					  now_ns - module->read_ns, 0, "bytes of tcp_recv",
					  reasons[way]);
	}
}

static int start(struct polled *module, struct error *error)
{
	const struct nettrack blank = { { { "host", 0, "network" } },
					{ module },
					{ module, .is_of_peers = true } };

	(void)error;
	module->state = memory_copy(&blank, sizeof(blank));
	for (int i = 0; i < 2; i++)
		bpf_map_update_elem(
			bpf_programs_map(module->programs, i ? "net_peers" : "net_processes"),
			&(struct net_key){ 0 }, &blank.host.counts, BPF_ANY);
	return 0;
}

static void read_all(struct polled *module, uint64_t now_ns, bool is_last)
{
	struct nettrack *state = module->state;
	const uint64_t peer_interval_ns = NS_PER_S / module->config->net.peer_frequency;
	const uint64_t interval_ns = NS_PER_S / module->config->modules[MODULE_NET].frequency;
	const uint64_t slack_ns = MIN(interval_ns, peer_interval_ns) / 2;

	if (!state->peers.read_ns)
		state->processes.read_ns = state->peers.read_ns = module->read_ns;
	if (is_last || now_ns + slack_ns >= state->processes.read_ns + interval_ns) {
		module->read_ns = state->processes.read_ns;
		tell_bypasses(module, now_ns);
		if (has_scope(module, NET_HOST))
			read_host(module, &state->host, now_ns);
		read_table(&state->processes, now_ns);
	}
	if (is_last || now_ns + slack_ns >= state->peers.read_ns + peer_interval_ns)
		read_table(&state->peers, now_ns);
}

static void free_table(struct table *table)
{
	ARRAY_EACH(track, table->tracks) {
		free((*track)->group);
		free(*track);
	}
	free(table->tracks.items);
	map_free(&table->entries, free);
}

static void destroy(struct polled *module)
{
	struct nettrack *state = module->state;

	free_table(&state->processes);
	free_table(&state->peers);
}

const struct module_type nettrack_module = { MODULE_NET, start, read_all, NULL, destroy };
