/* What a client and a server send. Each transfer is a byte of flags, a size, and that many bytes.
 */
#include "base/duration.h"
#include "decode/protocols/conversation.h"
#include "fuzz.h"

enum {
	IS_REPLY = 1,
	IS_CUT = 2,
	IS_LATE = 4
};

static void check(void *context, const struct exchange *exchange)
{
	(void)context;
	if (!exchange->name[0] || !memchr(exchange->name, 0, sizeof(exchange->name)) ||
	    exchange->last.time_ns < exchange->first.arrived_ns)
		abort();
}

void fuzz_requests(struct cursor input)
{
	struct conversation conversation = { check, NULL, "TCP" };
	uint64_t now_ns = 1;

	while (cursor_left(&input) > 2) {
		const uint8_t flags = cursor_byte(&input), wanted = cursor_byte(&input);
		const size_t size = MIN(MAX(wanted, 1), cursor_left(&input));
		/* In memory of its own, so that a read past its end is caught. */
		SCOPED uint8_t *bytes = memory_copy(cursor_take(&input, size).at, size);
		const struct cursor seen = cursor_over(bytes, size);

		now_ns += flags & IS_LATE ? NS_PER_S : 1;
		conversation_tend(&conversation, now_ns);
		conversation_take(
			&conversation,
			&(struct transfer){
				{ now_ns, now_ns },
				.bytes = { seen, seen, size + (flags & IS_CUT ? flags : 0) },
				.is_reply = flags & IS_REPLY });
	}
	conversation_end(&conversation, now_ns % 2 ? EXCHANGE_CLOSED : EXCHANGE_UNFINISHED, now_ns);
}
