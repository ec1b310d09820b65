#include "kernel/perf_names.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/pmus.h"
#include "kernel/tracefs.h"

#define HARDWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id                                       \
	}
#define SOFTWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id                                       \
	}

static const struct {
	const char *name;
	uint32_t type, config;
} plain[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cpu-instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
};

static bool resolve_cache(const char *name, struct perf_event_attr *attributes)
{
	static const char *const caches[] = { "L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
					      "iTLB-",	    "branch-",	  "node-" };
	static const char *const uses[] = { "loads",	   "stores",	   "prefetches",
					    "load-misses", "store-misses", "prefetch-misses" };

	for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
		for (size_t use = 0; use < COUNT_OF(uses); use++) {
			if (strncasecmp(name, caches[cache], strlen(caches[cache])) != 0 ||
			    strcasecmp(name + strlen(caches[cache]), uses[use]) != 0)
				continue;
			attributes->type = PERF_TYPE_HW_CACHE;
			attributes->config = cache | use % 3 << 8 | use / 3 << 16;
			return true;
		}
	}
	return false;
}

/* A format such as "config:0-7,32-35" says which bits take the value. */
static bool set_bits(struct perf_event_attr *attributes, char *format, uint64_t value)
{
	const char *word = strsep(&format, ":");
	__u64 *config = strcmp(word, "config") == 0    ? &attributes->config
			: strcmp(word, "config1") == 0 ? &attributes->config1
			: strcmp(word, "config2") == 0 ? &attributes->config2
						       : NULL;

	for (char *range; config && (range = strsep(&format, ","));) {
		const unsigned long first = strtoul(range, &range, 10),
				    last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;

		for (unsigned long bit = first; bit <= last && bit < 64; bit++, value >>= 1)
			*config |= (value & 1) << bit;
	}
	return config && !value;
}

/* NOLINTNEXTLINE(misc-no-recursion): a named event stands for terms, which name no other. */
static int apply_terms(const char *pmu, char *terms, bool may_name,
		       struct perf_event_attr *attributes, struct error *error)
{
	SCOPED struct buffer text = { 0 };
	int result = 0;

	for (char *value, *end = NULL;
	     result == 0 && (value = strsep(&terms, ",\n")) && value[0];) {
		const char *term = strsep(&value, "=");
		const uint64_t number = value ? strtoull(value, &end, 0) : 1;

		if (!value && may_name &&
		    file_load(&text, PMUS_DIRECTORY "/%s/events/%s", pmu, term) == 0) {
			result = apply_terms(pmu, buffer_string(&text), false, attributes, error);
			continue;
		}
		if (file_load(&text, PMUS_DIRECTORY "/%s/format/%s", pmu, term) < 0)
			buffer_printf(&text, "%s:0-63", term);
		if ((value && (*end || end == value)) ||
		    !set_bits(attributes, buffer_string(&text), number))
			result = error_set(error, EINVAL,
					   "cannot use the term '%s': the PMU %s has none of that "
					   "name that takes this value",
					   term, pmu);
	}
	return result;
}

/* Returns false if it is no name of perf's own, and no raw event. */
static bool resolve_plain(const char *name, struct perf_event_attr *attributes)
{
	for (size_t i = 0; i < COUNT_OF(plain); i++) {
		if (strcasecmp(name, plain[i].name) != 0)
			continue;
		attributes->type = plain[i].type;
		attributes->config = plain[i].config;
		return true;
	}
	if (name[0] == 'r' && name[1] && !name[1 + strspn(name + 1, "0123456789abcdefABCDEF")] &&
	    strlen(name) <= 17) {
		attributes->type = PERF_TYPE_RAW;
		attributes->config = strtoull(name + 1, NULL, 16);
		return true;
	}
	return resolve_cache(name, attributes);
}

/* A plain name can be given for one kind of core, as in cpu_atom/cycles/. */
static bool resolve_on_core(const char *pmu, const char *terms, struct perf_event_attr *attributes)
{
	struct perf_event_attr found = *attributes;
	SCOPED struct buffer text = { 0 };
	const bool is_plain = resolve_plain(terms, &found) && found.type != PERF_TYPE_SOFTWARE &&
			      file_load(&text, PMUS_DIRECTORY "/%s/cpus", pmu) == 0;

	if (is_plain && found.type == PERF_TYPE_RAW) {
		attributes->config = found.config;
	} else if (is_plain) {
		found.config |= (uint64_t)attributes->type << PERF_PMU_TYPE_SHIFT;
		*attributes = found;
	}
	return is_plain;
}

static int resolve_pmu(const char *name, struct perf_event_attr *attributes, struct error *error)
{
	SCOPED char *pmu = string_copy(name);
	SCOPED struct buffer type = { 0 };
	char *rest = pmu;
	const int result = file_load(&type, PMUS_DIRECTORY "/%s/type", strsep(&rest, "/"));
	char *terms = strsep(&rest, "/");

	attributes->type = (uint32_t)strtoul(buffer_string(&type), NULL, 10);
	if (result < 0)
		return error_set(error, ENOTSUP,
				 "cannot use the event %s: this machine has no PMU %s", name, pmu);
	return resolve_on_core(pmu, terms, attributes)
		       ? 0
		       : apply_terms(pmu, terms, true, attributes, error);
}

static int resolve_tracepoint(const char *name, struct perf_event_attr *attributes,
			      struct error *error)
{
	const int root = tracefs_open(error), length = (int)strcspn(name, ":");
	SCOPED char *path = string_format("events/%.*s/%s/id", length, name, name + length + 1);
	SCOPED struct buffer id = { 0 };
	int result = root < 0 ? root : tracefs_read(root, path, &id);

	attributes->type = PERF_TYPE_TRACEPOINT;
	attributes->config = strtoull(buffer_string(&id), NULL, 10);
	if (root >= 0 && result < 0)
		result = error_set(error, EINVAL,
				   "the kernel has no event %s (see `weft --list-event`)", name);
	file_close(root);
	return result;
}

int perf_name_resolve(const char *name, struct perf_event_attr *attributes, struct error *error)
{
	const char *nearest = NULL;

	if (strchr(name, '/') || strchr(name, ':'))
		return strchr(name, '/') ? resolve_pmu(name, attributes, error)
					 : resolve_tracepoint(name, attributes, error);
	if (resolve_plain(name, attributes))
		return 0;
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		nearest = text_nearer(name, nearest, plain[i].name);
	return error_set(error, EINVAL, "there is no event '%s' (the nearest is %s)", name,
			 nearest);
}
