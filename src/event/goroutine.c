#include "event/goroutine.h"

#include "base/text.h"

const struct goroutine_reason *goroutine_reason_of(const char *text)
{
	static const struct goroutine_reason reasons[] = {
		{ POLLER_REASON, "the network poller", REASON_POLLER },
		{ "sleep", "time.Sleep", REASON_SLEEP },
		{ "chan receive", "chan receive", REASON_CHANNEL },
		{ "chan send", "chan send", REASON_CHANNEL },
		{ "select", "select", REASON_CHANNEL },
		{ "sync.Mutex", "sync.Mutex", REASON_MUTEX },
		{ "sync.RWMutex", "sync.RWMutex", REASON_MUTEX },
		{ "sync.Cond", "sync.Cond", REASON_TASK },
		{ "sync.WaitGroup", "sync.WaitGroup", REASON_TASK },
		{ "semacquire", "semacquire", REASON_TASK },
		{ "GC ", COLLECTION_REASON },
		{ COLLECTION_REASON, COLLECTION_REASON },
		{ "wait for GC", COLLECTION_REASON },
		{ "", "in Go's runtime" },
	};
	const struct goroutine_reason *reason = reasons;

	while (!text_starts_with(text, reason->start))
		reason++;
	return reason;
}
