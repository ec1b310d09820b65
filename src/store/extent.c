#include "store/extent.h"

#include "base/duration.h"
#include "base/text.h"

static uint64_t take_number(const char **text)
{
	char *end;
	const uint64_t number = strtoull(*text, &end, 10);

	*text = end + (*end == ' ');
	return number;
}

static void load_host(struct catalog *catalog, const char *text)
{
	struct host host = { 0 };

	host.first_function = (uint32_t)take_number(&text);
	host.first_schema = (uint32_t)take_number(&text);
	host.first_window = (uint32_t)take_number(&text);
	host.first_cpu = (uint32_t)take_number(&text);
	host.offset_ns = (int64_t)take_number(&text);
	host.uncertainty_ns = take_number(&text);

	const size_t length = strcspn(text, " ");

	host.alignment = catalog_keep(catalog, string_format("%.*s", (int)length, text));
	host.name = catalog_keep(catalog, text_escaped(text + length + (text[length] != 0)));
	ARRAY_PUSH(catalog->hosts, host);
}

static void load_window(struct catalog *catalog, const char *text)
{
	const uint64_t from_ns = take_number(&text), to_ns = take_number(&text);

	ARRAY_PUSH(catalog->windows, (struct kept_span){ from_ns, MAX(from_ns, to_ns), text });
}

static void load_suspend(struct catalog *catalog, uint64_t time_ns, const char *value)
{
	clock_steps *suspends = &catalog->suspends;

	if (!suspends->count || suspends->items[suspends->count - 1].time_ns < time_ns)
		ARRAY_PUSH(*suspends, (struct clock_step){ time_ns, strtoull(value, NULL, 10) });
}

void extent_load(struct catalog *catalog)
{
	ARRAY_EACH(property, catalog->properties) {
		const uint64_t index = extent_owns(property->key)
					       ? strtoull(strchr(property->key, '.') + 1, NULL, 10)
					       : UINT64_MAX;

		if (index == catalog->hosts.count && text_starts_with(property->key, HOST_PREFIX))
			load_host(catalog, property->value);
		else if (index < catalog->hosts.count &&
			 text_starts_with(property->key, NO_CALLS_PREFIX))
			catalog->hosts.items[index].lacks_calls = true;
		else if (index == catalog->windows.count &&
			 text_starts_with(property->key, WINDOW_PREFIX))
			load_window(catalog, property->value);
		else if (text_starts_with(property->key, SUSPEND_PREFIX))
			load_suspend(catalog, index, property->value);
		else if (index < catalog->functions.count &&
			 text_starts_with(property->key, DROPPED_PREFIX))
			catalog->functions.items[index].dropped_ns =
				strtoull(property->value, NULL, 10);
	}
}

bool extent_owns(const char *key)
{
	return text_starts_with(key, HOST_PREFIX) || text_starts_with(key, WINDOW_PREFIX) ||
	       text_starts_with(key, DROPPED_PREFIX) || text_starts_with(key, NO_CALLS_PREFIX) ||
	       text_starts_with(key, SUSPEND_PREFIX);
}

bool extent_has_gap(const struct catalog *catalog, uint64_t from_ns, uint64_t to_ns)
{
	for (size_t i = 1; i < catalog->windows.count; i++) {
		const uint64_t end_ns = catalog->windows.items[i - 1].to_ns;

		if (from_ns <= end_ns && end_ns < MIN(to_ns, catalog->windows.items[i].from_ns))
			return true;
	}
	return false;
}

bool host_is_measured(const struct host *host)
{
	return strcmp(host->alignment, ALIGNED_AS_BASE) == 0 ||
	       strcmp(host->alignment, ALIGNED_BY_LINK) == 0;
}

void host_put_alignment(struct buffer *out, const struct host *host)
{
	if (strcmp(host->alignment, ALIGNED_AS_BASE) == 0) {
		buffer_put_text(out, "whose clock is the timeline's");
	} else if (strcmp(host->alignment, ALIGNED_BY_LINK) == 0) {
		buffer_put_text(out, "aligned over the link to within ");
		duration_put(out, host->uncertainty_ns);
	} else if (strcmp(host->alignment, ALIGNED_BY_WALL) != 0) {
		buffer_put_text(out, "not aligned, for want of a wall clock");
	} else {
		buffer_put_text(out, "aligned by the wall clocks, so no better than those agree "
				     "(about 1 ms under NTP on one network)");
	}
}
