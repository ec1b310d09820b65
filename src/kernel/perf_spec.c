#include "kernel/perf_spec.h"

#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/perf_breakpoint.h"
#include "kernel/perf_counts.h"
#include "kernel/perf_event.h"
#include "kernel/perf_names.h"
#include "kernel/tracefs.h"

#define MODIFIERS "ukhpPGHID"

enum {
	BEST_SKID = 3
};

static int apply_modifiers(struct perf_spec *spec, const char *letters, struct error *error)
{
	struct perf_event_attr *attributes = &spec->attributes;

	for (const char *letter = letters; *letter; letter++) {
		if (!strchr(MODIFIERS, *letter) ||
		    (*letter == 'p' && attributes->precise_ip == BEST_SKID))
			return error_set(error, EINVAL,
					 "cannot use the modifiers '%s' of %s: they are u k h G H "
					 "I D, and p to ppp or P",
					 letters, spec->name);
		if (strchr("ukh", *letter) && !spec->has_levels)
			attributes->exclude_user = attributes->exclude_kernel =
				attributes->exclude_hv = spec->has_levels = true;
		attributes->exclude_user = attributes->exclude_user && *letter != 'u';
		attributes->exclude_kernel = attributes->exclude_kernel && *letter != 'k';
		attributes->exclude_hv = attributes->exclude_hv && *letter != 'h';
		attributes->exclude_idle = attributes->exclude_idle || *letter == 'I';
		attributes->pinned = attributes->pinned || (*letter == 'D' && !spec->follows);
		attributes->precise_ip =
			(attributes->precise_ip + (*letter == 'p' ? 1U : 0U)) & BEST_SKID;
		spec->wants_best_skid |= *letter == 'P';
	}
	if (strchr(letters, 'G')) {
		attributes->exclude_guest = false;
		attributes->exclude_host = !strchr(letters, 'H');
	}
	return 0;
}

/* Takes the name. */
static int add_event(struct perf_specs *specs, char *name, bool follows, struct error *error)
{
	struct perf_spec spec = { name, { .exclude_guest = true }, follows };

	if (text_starts_with(name, PERF_BREAKPOINT_PREFIX)) {
		const int parsed = perf_breakpoint_parse(name, &spec.attributes, error);

		ARRAY_PUSH(specs->events, spec);
		return parsed;
	}

	const char *slash = strrchr(name, '/'), *colon = strrchr(name, ':');
	const bool has_modifiers = colon && !colon[1 + strspn(colon + 1, MODIFIERS)];
	const char *end = slash ? slash + 1 : has_modifiers ? colon : name + strlen(name);
	SCOPED char *bare = string_format("%.*s", (int)(end - name), name);
	int result = perf_name_resolve(bare, &spec.attributes, error);

	spec.names_pmu = slash;
	if (result == 0)
		result = apply_modifiers(&spec, end + (*end == ':'), error);
	ARRAY_PUSH(specs->events, spec);
	return result;
}

struct glob_search {
	const char *glob;
	ARRAY(char *) names;
};

static void note_match(void *context, const char *system, const char *name)
{
	struct glob_search *search = context;
	char *whole = string_format("%s:%s", system, name);

	if (text_matches_glob(whole, strlen(whole), search->glob, strlen(search->glob)))
		ARRAY_PUSH(search->names, whole);
	else
		free(whole);
}

/* A glob stands for the tracepoints that it matches. Takes the name. */
static int add_matches(struct perf_specs *specs, char *name, bool follows, struct error *error)
{
	if (!strchr(name, ':') || !strpbrk(name, "*?"))
		return add_event(specs, name, follows, error);

	struct glob_search search = { .glob = name };
	const int root = tracefs_open(error);
	int result = MIN(root, 0);

	if (root >= 0)
		tracefs_each_event(root, note_match, &search);
	if (root >= 0 && !search.names.count)
		result = error_set(error, EINVAL, "the kernel has no event %s (see `weft list`)",
				   name);
	ARRAY_EACH(match, search.names)
		if (result == 0)
			result = add_event(specs, *match, follows, error);
		else
			free(*match);
	file_close(root);
	free(search.names.items);
	free(name);
	return result;
}

static size_t name_length(const char *list)
{
	size_t length = 0;

	for (bool is_inside = false; list[length] && (is_inside || !strchr(",} ", list[length]));
	     length++)
		is_inside ^= list[length] == '/' && !text_starts_with(list, PERF_BREAKPOINT_PREFIX);
	return length;
}

static int close_group(struct perf_specs *specs, size_t first, const char **at, struct error *error)
{
	*at += 1 + ((*at)[1] == ':');

	SCOPED char *letters = string_format("%.*s", (int)strcspn(*at, ", "), *at);
	int result = specs->events.count - first > PERF_GROUP_LIMIT
			     ? error_set(error, EINVAL, "a group can have at most %d events",
					 PERF_GROUP_LIMIT)
			     : 0;

	for (size_t i = first; result == 0 && i < specs->events.count; i++)
		result = apply_modifiers(&specs->events.items[i], letters, error);
	*at += strlen(letters);
	return result;
}

int perf_specs_add(struct perf_specs *specs, const char *list, struct error *error)
{
	const size_t before = specs->events.count;
	size_t group = SIZE_MAX;
	const char *at = list;
	int result = 0;

	while (result == 0 && *(at += strspn(at, ", "))) {
		if (*at == '{' && group == SIZE_MAX) {
			group = specs->events.count;
			at++;
		} else if (*at == '}' && group != SIZE_MAX) {
			result = close_group(specs, group, &at, error);
			group = SIZE_MAX;
		} else if (*at == '{' || *at == '}') {
			break;
		} else {
			const size_t length = name_length(at);

			result = add_matches(specs, string_format("%.*s", (int)length, at),
					     group < specs->events.count, error);
			at += length;
		}
	}
	if (result == 0 && (*at || group != SIZE_MAX || specs->events.count == before))
		return error_set(error, EINVAL,
				 "cannot use -e '%s': it must be events, with commas between them "
				 "and braces around a group",
				 list);
	return result;
}

void perf_specs_free(struct perf_specs *specs)
{
	ARRAY_EACH(spec, specs->events)
		free(spec->name);
	free(specs->events.items);
}

/* By their bits. */
static const char *const branch_names[] = { "u",	 "k",	     "hv",	 "any",
					    "any_call",	 "any_ret",  "ind_call", "abort_tx",
					    "in_tx",	 "no_tx",    "cond",	 "stack",
					    "ind_jmp",	 "call",     "no_flags", "no_cycles",
					    "save_type", "hw_index", "priv" };

int perf_branch_filter_parse(const char *list, uint64_t *bits, struct error *error)
{
	SCOPED char *copy = string_copy(list);
	int result = 0;

	for (char *rest = copy, *word; result == 0 && (word = strsep(&rest, ","));) {
		const char *nearest = NULL;
		size_t bit = 0;

		for (word += strspn(word, " ");
		     bit < COUNT_OF(branch_names) && strcasecmp(word, branch_names[bit]) != 0;
		     bit++)
			nearest = text_nearer(word, nearest, branch_names[bit]);
		if (bit == COUNT_OF(branch_names))
			result = error_set(error, EINVAL,
					   "there is no branch filter '%s' (the nearest is %s)",
					   word, nearest);
		*bits |= UINT64_C(1) << bit;
	}
	if (!(*bits & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*bits |= PERF_SAMPLE_BRANCH_ANY;
	return result;
}

int perf_clock_parse(const char *name, clockid_t *clock, struct error *error)
{
	static const struct {
		const char *name, *brief;
		clockid_t clock;
	} clocks[] = { { "monotonic", "mono", CLOCK_MONOTONIC },
		       { "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		       { "realtime", "real", CLOCK_REALTIME },
		       { "boottime", "boot", CLOCK_BOOTTIME },
		       { "tai", "tai", CLOCK_TAI } };
	const char *bare =
		name + (strncasecmp(name, "CLOCK_", strlen("CLOCK_")) == 0 ? strlen("CLOCK_") : 0);
	char *end;
	const long number = strtol(name, &end, 10);

	for (size_t i = 0; i < COUNT_OF(clocks); i++) {
		*clock = clocks[i].clock;
		if (strcasecmp(bare, clocks[i].name) == 0 ||
		    strcasecmp(bare, clocks[i].brief) == 0 ||
		    (end > name && !*end && number == *clock))
			return 0;
	}
	return error_set(error, EINVAL,
			 "cannot use --clockid '%s': it must be monotonic, monotonic_raw, "
			 "realtime, boottime or tai",
			 name);
}

/* Where an event is tried. */
struct trial {
	const struct pmu *pmu;
	bool is_for_machine;
};

static int try_event(struct perf_event_attr attributes, struct trial trial)
{
	const int cpu = trial.pmu->name[0] ? cpus_first(&trial.pmu->cpus) : sched_getcpu();

	attributes.disabled = true;

	const int fd = cpu < 0 ? -ENODEV
			       : perf_event_open(pmu_attributes(trial.pmu, attributes),
						 trial.is_for_machine ? -1 : 0, cpu, -1);

	file_close(fd);
	return MIN(fd, 0);
}

/* Takes the features off one by one, to find the one that is missing. */
static const char *find_missing(struct perf_event_attr attributes, struct trial trial)
{
	if (trial.pmu->name[0] && cpus_first(&trial.pmu->cpus) < 0)
		return "the CPUs of its PMU are offline";
	if (trial.pmu->name[0] && !trial.pmu->is_core_kind && !trial.is_for_machine)
		return "its PMU counts for the machine, and not for a task (use -a)";
	if (attributes.type == PERF_TYPE_BREAKPOINT)
		return "the kernel refuses that address, or no debug register is free";
	attributes.use_clockid = false;
	attributes.clockid = 0;
	if (try_event(attributes, trial) == 0)
		return "the kernel gives a hardware event only the clocks monotonic and "
		       "monotonic_raw";
	attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attributes.branch_sample_type = 0;
	if (try_event(attributes, trial) == 0)
		return "this machine records no branch stacks of that kind for it";
	attributes.precise_ip = 0;
	if (try_event(attributes, trial) == 0)
		return "this machine cannot sample it with so little skid (:P takes the best)";
	attributes.sample_period = attributes.sample_type = attributes.sample_regs_user = 0;
	attributes.freq = false;
	return try_event(attributes, trial) == 0
		       ? "this machine can count it, but not sample it at that rate"
		       : "this machine has no such counter";
}

static int try_skids(struct perf_spec *spec, struct trial trial)
{
	int result;

	if (spec->wants_best_skid)
		spec->attributes.precise_ip = BEST_SKID;
	while ((result = try_event(spec->attributes, trial)) < 0 && spec->wants_best_skid &&
	       spec->attributes.precise_ip)
		spec->attributes.precise_ip = (spec->attributes.precise_ip - 1U) & BEST_SKID;
	return result;
}

static int settle_on(struct perf_spec *spec, struct trial trial, struct error *error)
{
	int result = try_skids(spec, trial);

	if (result == -EINVAL && spec->attributes.exclude_guest &&
	    spec->attributes.type >= PERF_TYPE_MAX) {
		spec->attributes.exclude_guest = false;
		result = try_skids(spec, trial);
	}
	if (result == -EACCES && !spec->has_levels && !trial.is_for_machine) {
		char *name = string_format("%s%su", spec->name,
					   strpbrk(spec->name, ":/") && spec->attributes.type !=
										PERF_TYPE_TRACEPOINT
						   ? ""
						   : ":");

		apply_modifiers(spec, "u", error);
		free(spec->name);
		spec->name = name;
		result = try_skids(spec, trial);
	}
	if (result == -EACCES || result == -EPERM)
		return error_set(error, EACCES,
				 "cannot use the event %s: permission denied (run as root, grant "
				 "CAP_PERFMON, or lower kernel.perf_event_paranoid)",
				 spec->name);
	return result < 0 ? error_set(error, ENOTSUP, "cannot use the event %s: %s", spec->name,
				      find_missing(spec->attributes, trial))
			  : 0;
}

/* One set of attributes serves every kind of core, so the best skid is the one that all have. */
int perf_spec_settle(struct perf_spec *spec, bool is_for_machine, struct pmus *pmus,
		     struct error *error)
{
	struct error problem;
	unsigned skid = BEST_SKID;

	pmus_find(pmus, &spec->attributes, spec->names_pmu);

	const struct pmus all = *pmus;

	for (size_t i = pmus->count; i-- > 0;) {
		const int result = settle_on(
			spec, (struct trial){ &pmus->items[i], is_for_machine }, &problem);

		if (result < 0 && (result != -ENOTSUP || pmus->count == 1)) {
			*error = problem;
			return result;
		}
		if (result < 0)
			pmus_remove(pmus, i);
		else
			skid = MIN(skid, (unsigned)spec->attributes.precise_ip);
	}
	spec->attributes.precise_ip = skid & BEST_SKID;
	for (size_t i = 0; all.count > pmus->count && i < all.count; i++)
		if (!pmus_on_cpu(pmus, cpus_first(&all.items[i].cpus)))
			notice("%s leaves out the cores of %s, which cannot count it in this way",
			       spec->name, all.items[i].name);
	return 0;
}

void perf_spec_print(const struct perf_spec *spec)
{
	const struct perf_event_attr *of = &spec->attributes;
	const struct {
		const char *name;
		unsigned long long value;
	} fields[] = { { "type", of->type },
		       { "config", of->config },
		       { "config1", of->config1 },
		       { "config2", of->config2 },
		       { "sample_period", of->sample_period },
		       { "freq", of->freq },
		       { "sample_type", of->sample_type },
		       { "read_format", of->read_format },
		       { "pinned", of->pinned },
		       { "exclude_user", of->exclude_user },
		       { "exclude_kernel", of->exclude_kernel },
		       { "exclude_hv", of->exclude_hv },
		       { "exclude_idle", of->exclude_idle },
		       { "precise_ip", of->precise_ip },
		       { "exclude_host", of->exclude_host },
		       { "exclude_guest", of->exclude_guest },
		       { "use_clockid", of->use_clockid },
		       { "clockid", (unsigned)of->clockid },
		       { "branch_sample_type", of->branch_sample_type } };

	fputs("perf_event_attr:\n", stderr);
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (fields[i].value)
			fprintf(stderr, "  %-32s %#llx\n", fields[i].name, fields[i].value);
}
