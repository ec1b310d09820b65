#include "kernel/perf_counts.h"

#include <errno.h>
#include <unistd.h>

static uint64_t word_if(struct cursor *bytes, uint64_t is_there)
{
	return is_there ? cursor_unsigned(bytes, sizeof(uint64_t)) : 0;
}

/* The times follow the first word, which is a group's size or else the one value. */
void perf_counts_parse(struct perf_counts *counts, struct cursor *bytes, uint64_t read_format)
{
	const bool is_group = read_format & PERF_FORMAT_GROUP;
	const uint64_t first = word_if(bytes, true);

	counts->enabled_ns = word_if(bytes, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	counts->running_ns = word_if(bytes, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	counts->count = 0;
	counts->has_more = is_group && first > PERF_GROUP_LIMIT;
	for (uint64_t left = is_group ? first : 1; left && !bytes->failed; left--) {
		const uint64_t value = is_group ? word_if(bytes, true) : first;
		const uint64_t id = word_if(bytes, read_format & PERF_FORMAT_ID);
		const uint64_t lost = word_if(bytes, read_format & PERF_FORMAT_LOST);

		if (counts->count < PERF_GROUP_LIMIT)
			counts->members[counts->count++] =
				(__typeof__(counts->members[0])){ value, id, lost };
	}
}

int perf_counts_read(struct perf_counts *counts, int fd, uint64_t read_format)
{
	uint64_t words[3 + 3 * PERF_GROUP_LIMIT];
	const ssize_t size = read(fd, words, sizeof(words));
	struct cursor bytes = cursor_over(words, (size_t)MAX(size, 0));

	if (size < 0)
		return -errno;
	perf_counts_parse(counts, &bytes, read_format);
	return bytes.failed ? -ENODATA : 0;
}

double perf_count_scaled(uint64_t value, uint64_t enabled_ns, uint64_t running_ns)
{
	return running_ns && running_ns < enabled_ns
		       ? (double)value * (double)enabled_ns / (double)running_ns
		       : (double)value;
}
