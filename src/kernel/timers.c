#include "kernel/timers.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "event/clock.h"

enum {
	STEP_BYTES = 4096,
	LONGEST_LIST_BYTES = 512 << 10
};

/* Returns the time just after the kernel began the list, or 0 if it was not read to its end. */
static uint64_t load(struct buffer *text)
{
	const int fd = open("/proc/timer_list", O_RDONLY | O_CLOEXEC);
	uint64_t begun_ns = 0;
	ssize_t size = -1;

	while (fd >= 0 && text->size < LONGEST_LIST_BYTES &&
	       (size = read(fd, buffer_reserve(text, STEP_BYTES), begun_ns ? STEP_BYTES : 1)) > 0) {
		text->size += (size_t)size;
		begun_ns = begun_ns ? begun_ns : clock_now_ns();
	}
	file_close(fd);
	return size == 0 ? begun_ns : 0;
}

/* The list's own time is used, since this process may be in a time namespace. */
static bool add_listed(struct timers *timers)
{
	SCOPED struct buffer text = { 0 };
	const uint64_t begun_ns = load(&text),
		       now_ns = text_number_after(buffer_string(&text), "now at ");

	for (const char *at = buffer_string(&text); begun_ns && (at = strstr(at, "_wakeup, "));
	     at++)
		ARRAY_PUSH(timers->expiries_ns,
			   text_number_after(at, "expires at ") - now_ns + begun_ns);
	return begun_ns;
}

void timers_read(struct timers *timers)
{
	timers->read_ns = clock_now_ns();
	/* Twice, because the kernel skips a timer if another expires while it makes the list. */
	for (int pass = 0; pass < 2 && add_listed(timers); pass++)
		continue;
}

uint64_t timers_last_between(const struct timers *timers, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t last_ns = 0;

	ARRAY_EACH(expiry_ns, timers->expiries_ns)
		if (*expiry_ns >= from_ns && *expiry_ns <= to_ns)
			last_ns = MAX(last_ns, *expiry_ns);
	return last_ns ? last_ns : to_ns;
}

void timers_free(struct timers *timers)
{
	free(timers->expiries_ns.items);
}
