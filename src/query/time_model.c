#include "query/time_model.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "event/costs.h"
#include "language/language.h"

/* The count of hooks weighs as much as this many samples. */
#define PRIOR_SAMPLES 1.0
/* One or two samples in weft say less of its cost than the count of its hooks does. */
#define TELLING_SAMPLES 3.0
/* A change below this, or below a tenth of the time, gets no mark. */
#define MARKED_NS NS_PER_MS
/* How many open frames a sample may lack, for having jumped to one another. */
#define JUMPED_FRAMES 4

struct time_model time_model_of(const struct catalog *catalog, uint32_t hidden_classes,
				bool is_filtered)
{
	const char *role = catalog_property(catalog, "samples.role");
	struct time_model model = {
		.hook_ns = (double)catalog_number(catalog, "calls.hook_ps", 0) / 1000,
		.takes_samples = role,
		.names_samples = role && strcmp(role, "time") == 0 && !is_filtered,
		.missing = catalog_property(catalog, "samples.missing"),
	};

	model.is_on = model.hook_ns > 0 || role;
	ARRAY_EACH(schema, catalog->schemas)
		model.knows_waits |= schema->name && schema->class == EVENT_SCHED;
	model.knows_waits &= !is_filtered && !(hidden_classes >> EVENT_SCHED & 1);
	ARRAY_EACH(function, catalog->functions)
		if (function->dropped_ns && !role)
			model.missing = "it was made with --no-event";
	return model;
}

void time_model_tell_missing(const struct time_model *model)
{
	char *reason = model->is_on && model->missing ? text_escaped(model->missing) : NULL;

	if (reason)
		notice("the recording has no samples, so the time of an untraced function counts "
		       "as "
		       "its caller's (%s)",
		       reason);
	free(reason);
	if (!model->off_ns)
		return;

	SCOPED struct buffer off = { 0 };

	duration_put(&off, model->off_ns);
	notice("tracing was off for %s, which counts as self time of the calls that were open then "
	       "(-r chooses a range of time)",
	       buffer_string(&off));
}

static bool holds(const uint32_t *groups, size_t count, uint32_t group)
{
	while (count && groups[count - 1] != group)
		count--;
	return count;
}

/*
 * A function that has jumped to another is not on the stack. Nor is an import, where the library
 * has another name for it, but then what runs for it lies in one module, unless it is an
 * interpreter's.
 */
static size_t count_untraced(const struct name_groups *names, const struct placed_sample *sample,
			     const uint32_t *functions, const uint32_t *open, size_t depth)
{
	const struct name_group *innermost = depth ? &names->groups.items[open[depth - 1]] : NULL;
	const bool is_import =
		innermost && innermost->is_import && !language_owns_symbol(innermost->name);
	const struct function *first = NULL;

	for (size_t i = 0; depth && i < sample->count; i++)
		if (sample->groups[i] == open[depth - 1])
			return i;
	for (size_t i = 0; i < sample->count; i++) {
		const struct function *function = &names->catalog->functions.items[functions[i]];

		if (holds(open, depth, sample->groups[i]) ||
		    (is_import && first && function->module != first->module))
			return i;
		first = first || (function->flags & FUNCTION_KERNEL) ? first : function;
	}
	return sample->count;
}

/* Where calls were lost, a sample may show that the open frames have long ended. */
static bool is_astray(const struct placed_sample *sample, const uint32_t *open, size_t depth)
{
	return depth > JUMPED_FRAMES && sample->untraced < sample->count &&
	       holds(open, depth, sample->groups[sample->untraced]) &&
	       !holds(open + depth - JUMPED_FRAMES - 1, JUMPED_FRAMES + 1,
		      sample->groups[sample->untraced]);
}

bool time_model_place(const struct time_model *model, const struct name_groups *names,
		      const struct sample_sum *sum, const uint32_t *open, size_t depth,
		      struct placed_sample *sample)
{
	uint32_t functions[STACK_FRAME_LIMIT];

	/* The time of a syscall is known exactly. */
	if (!model->takes_samples || (depth && !names->groups.items[open[depth - 1]].function) ||
	    !(sample->count = stack_functions(sum->stack, names->catalog, functions)))
		return false;
	for (size_t i = 0; i < sample->count; i++)
		sample->groups[i] = names->by_id[functions[i]];
	sample->leaf = functions[0];
	sample->times = sum->count;
	sample->weight_ns = sum->weight.sum;
	sample->is_of_weft = names->catalog->functions.items[functions[0]].flags & FUNCTION_OF_WEFT;
	if (sample->is_of_weft || !model->names_samples)
		sample->count = 0;
	sample->untraced = count_untraced(names, sample, functions, open, depth);
	return !is_astray(sample, open, depth);
}

void time_evidence_add(struct time_evidence *evidence, const struct placed_sample *sample)
{
	evidence->samples += sample->times;
	evidence->sampled_ns += sample->weight_ns;
	evidence->weft_samples += sample->is_of_weft ? sample->times : 0;
	evidence->untraced_samples += sample->untraced ? sample->times : 0;
}

struct time_split time_model_split(const struct time_model *model, uint64_t raw_ns,
				   const struct time_evidence *evidence)
{
	const double raw = (double)raw_ns, samples = (double)evidence->samples,
		     counted_ns = MIN((double)evidence->hooks * model->hook_ns +
					      (double)evidence->events * KERNEL_EVENT_COST_NS,
				      raw);

	if (!evidence->samples)
		return (struct time_split){ (uint64_t)counted_ns };

	const double period_ns = (double)evidence->sampled_ns / samples,
		     share_ns = raw / (samples + PRIOR_SAMPLES);
	/* Much more time than was sampled may hold a wait, or samples that were lost. */
	const double sample_ns =
		raw_ns == UINT64_MAX
			? period_ns
			: MIN(share_ns, model->knows_waits ? 2 * period_ns : period_ns);
	const double weft_ns =
		(double)evidence->weft_samples >= TELLING_SAMPLES ||
				counted_ns >= TELLING_SAMPLES * period_ns
			? (double)evidence->weft_samples * sample_ns +
				  counted_ns * PRIOR_SAMPLES / (samples + PRIOR_SAMPLES)
			: counted_ns;

	return (struct time_split){
		(uint64_t)MIN(weft_ns, raw - (double)evidence->untraced_samples * sample_ns),
		sample_ns
	};
}

/* It is never 0 where something ran, since views leave that blank. */
uint64_t time_split_rest_ns(struct time_split split, uint64_t raw_ns,
			    const struct time_evidence *evidence)
{
	const uint64_t taken_ns =
		split.weft_ns + (uint64_t)((double)evidence->untraced_samples * split.sample_ns);

	return raw_ns > taken_ns ? raw_ns - taken_ns : raw_ns > 0;
}

unsigned time_model_marks(uint64_t raw_total_ns, uint64_t change_ns, uint64_t sampled_ns)
{
	if (sampled_ns > (raw_total_ns ? MAX(raw_total_ns / 10, STRAY_NS) : 0))
		return MARK_SAMPLED;
	return MAX(change_ns, sampled_ns) > MAX(raw_total_ns / 10, MARKED_NS) ? MARK_ESTIMATED : 0;
}
