#include "query/tree_estimates.h"

struct host_node {
	struct time_evidence evidence;
	uint64_t waited_ns;
	struct time_split split;
};

/* Of all the nodes with one name. */
struct name_sums {
	uint64_t raw_total_ns, change_ns, sampled_ns;
};

static struct host_node *host_of(struct tree_estimates *estimates, uint32_t node)
{
	struct host_node *host = map_get(&estimates->hosts, node);

	if (!host)
		map_put(&estimates->hosts, node, host = memory_zeroed(1, sizeof(*host)));
	return host;
}

void tree_estimates_add_wait(struct tree_estimates *estimates, uint32_t host, uint64_t waited_ns)
{
	host_of(estimates, host)->waited_ns += waited_ns;
}

void tree_estimates_add_sample(struct tree_estimates *estimates, uint32_t host, uint32_t leaf,
			       const struct placed_sample *sample)
{
	time_evidence_add(&host_of(estimates, host)->evidence, sample);
	if (sample->untraced)
		ARRAY_PUSH(estimates->samples, (struct sampled_node){ host, leaf, sample->times });
}

/* What a node's children add to its evidence. */
struct inner {
	uint64_t hooks, events;
	uint32_t preemption; /* the child for that; or 0 */
};

/* `self_ns` is by node. */
static void correct_self(const struct tree_estimates *estimates, const struct call_node *nodes,
			 size_t index, struct inner inner, uint64_t *self_ns)
{
	const struct call_node *node = &nodes[index];
	struct host_node *found = map_get(&estimates->hosts, index), none = { 0 },
			 *host = found ? found : &none;
	const uint64_t raw_ns =
		node->total_ns - MIN(node->children_ns + host->waited_ns, node->total_ns);

	host->evidence.hooks = inner.hooks;
	host->evidence.events = inner.events;
	host->evidence.untraced_samples *= estimates->samples.count > 0;
	host->split = time_model_split(estimates->model, raw_ns, &host->evidence);
	self_ns[index] = time_split_rest_ns(host->split, raw_ns, &host->evidence);
	self_ns[inner.preemption] -=
		time_split_stretch_ns(host->split, raw_ns, self_ns[inner.preemption]);
}

/* Returns the self time of each node, without what samples will give it. */
static uint64_t *correct_nodes(struct tree_estimates *estimates, const struct name_groups *names,
			       const struct call_node *nodes, size_t count)
{
	struct inner *inner = memory_zeroed(count, sizeof(*inner));
	uint64_t *self_ns = memory_zeroed(count, sizeof(*self_ns));

	for (size_t i = count; i-- > 0;) {
		const struct call_node *node = &nodes[i];

		if (!i || node->is_program) {
			struct host_node *root = host_of(estimates, (uint32_t)i);

			root->split =
				time_model_split(estimates->model, UINT64_MAX, &root->evidence);
			continue;
		}

		const struct name_group *group = &names->groups.items[node->name];
		/* Those of a profile are no calls. */
		const uint64_t calls = node->samples ? 0 : node->calls;

		if (group->function) {
			inner[node->parent].hooks += calls;
			inner[i].hooks += calls;
			correct_self(estimates, nodes, i, inner[i], self_ns);
			continue;
		}
		inner[node->parent].events += calls;
		if (group->is_preemption)
			inner[node->parent].preemption = (uint32_t)i;
		self_ns[i] = node->total_ns - node->children_ns;
	}
	free(inner);
	return self_ns;
}

static void apply(struct tree_estimates *estimates, struct name_groups *names,
		  struct call_node *nodes, size_t count)
{
	uint64_t *self_ns = correct_nodes(estimates, names, nodes, count),
		 *sampled_ns = memory_zeroed(count, sizeof(*sampled_ns));
	/* The last is for the programs, which get no marks. */
	struct name_sums *sums = memory_zeroed(names->groups.count + 1, sizeof(*sums));

	for (size_t i = 1; i < count; i++) {
		struct name_sums *own =
			&sums[nodes[i].is_program ? names->groups.count : nodes[i].name];

		own->raw_total_ns += nodes[i].total_ns;
		own->change_ns +=
			difference_ns(self_ns[i], nodes[i].total_ns - nodes[i].children_ns);
		nodes[i].children_ns = 0;
	}
	nodes[0].children_ns = 0;
	ARRAY_EACH(sample, estimates->samples) {
		const uint64_t ns =
			(uint64_t)host_of(estimates, sample->host)->split.sample_ns * sample->times;

		self_ns[sample->leaf] += ns;
		for (uint32_t at = sample->leaf; at != sample->host; at = nodes[at].parent)
			sampled_ns[at] += ns;
	}
	for (size_t i = count; i-- > 1;) {
		const uint64_t total_ns = self_ns[i] + nodes[i].children_ns;
		struct name_sums *own =
			&sums[nodes[i].is_program ? names->groups.count : nodes[i].name];

		own->sampled_ns += sampled_ns[i];
		nodes[i].other_frames += sampled_ns[i] > 0;
		own->change_ns += nodes[i].total_ns - MIN(total_ns, nodes[i].total_ns);
		nodes[i].total_ns = total_ns;
		nodes[nodes[i].parent].children_ns += total_ns;
	}
	for (uint32_t i = 0; i < names->groups.count; i++)
		name_groups_mark(names, i,
				 time_model_marks(sums[i].raw_total_ns, sums[i].change_ns,
						  sums[i].sampled_ns));
	free(self_ns);
	free(sampled_ns);
	free(sums);
}

void tree_estimates_finish(struct tree_estimates *estimates, struct name_groups *names,
			   struct call_node *nodes, size_t count)
{
	uint64_t untraced = 0;

	ARRAY_EACH(sample, estimates->samples)
		untraced += sample->times;
	if (untraced < LEAST_UNTRACED_SAMPLES)
		estimates->samples.count = 0;
	if (estimates->model->is_on)
		apply(estimates, names, nodes, count);
	time_model_tell_missing(estimates->model);
	map_free(&estimates->hosts, free);
	free(estimates->samples.items);
}
