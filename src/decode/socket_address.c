#include "decode/socket_address.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "decode/field_text.h"

/* No family comes near this. Bytes that start with a greater number are something else. */
enum {
	FAMILY_LIMIT = 64
};

static void put_internet(struct buffer *out, int family, struct cursor bytes)
{
	const uint64_t port = cursor_ordered(&bytes, sizeof(uint16_t), true);
	char text[INET6_ADDRSTRLEN];

	if (!bytes.failed)
		buffer_printf(out, ", .port: %" PRIu64, port);
	if (family == AF_INET6)
		cursor_take(&bytes, sizeof(uint32_t));

	const struct cursor address = cursor_take(
		&bytes, family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr));

	if (!address.failed && inet_ntop(family, address.at, text, sizeof(text)))
		buffer_printf(out, ", .addr: %s", text);
}

/* An abstract name starts with a zero, and has no end but the address's. */
static void put_local(struct buffer *out, struct cursor bytes)
{
	const char *path = (const char *)bytes.at;
	const size_t size = cursor_left(&bytes);

	buffer_put_text(out, path[0] ? ", .path: " : ", .path: @");
	if (path[0])
		text_quote(out, path, strnlen(path, size));
	else
		text_quote(out, path + 1, size - 1);
}

static void put_netlink(struct buffer *out, struct cursor bytes)
{
	cursor_take(&bytes, sizeof(uint16_t));

	const uint64_t pid = cursor_unsigned(&bytes, sizeof(uint32_t));

	if (!bytes.failed)
		buffer_printf(out, ", .pid: %" PRIu64, pid);

	const uint64_t groups = cursor_unsigned(&bytes, sizeof(uint32_t));

	if (!bytes.failed)
		buffer_printf(out, ", .groups: %#" PRIx64, groups);
}

void socket_address_text(struct buffer *out, struct cursor bytes, bool is_cut)
{
	const struct value family = { cursor_unsigned(&bytes, sizeof(sa_family_t)) };

	buffer_put_text(out, "{ .family: ");
	field_text(out, &(struct field){ "", FIELD_UNSIGNED, "family" }, &family);
	if (family.number == AF_INET || family.number == AF_INET6) {
		put_internet(out, (int)family.number, bytes);
	} else if (family.number == AF_UNIX && cursor_left(&bytes)) {
		put_local(out, bytes);
	} else if (family.number == AF_NETLINK) {
		put_netlink(out, bytes);
	} else if (family.number != AF_UNSPEC && family.number < FAMILY_LIMIT &&
		   cursor_left(&bytes)) {
		buffer_put_text(out, ", .data: ");
		text_quote(out, (const char *)bytes.at, cursor_left(&bytes));
	}
	buffer_put_text(out, is_cut ? ", ... }" : " }");
}

void socket_peer_text(struct buffer *out, const char *before, struct cursor bytes)
{
	const uint64_t family = cursor_unsigned(&bytes, sizeof(uint16_t)),
		       port = cursor_ordered(&bytes, sizeof(uint16_t), true);
	const struct cursor address = cursor_take(&bytes, sizeof(struct in6_addr));
	char text[INET6_ADDRSTRLEN];

	if (!port || address.failed)
		return;
	buffer_put_text(out, before);
	/* inet_ntop() would take longer than the rest of the syscall's decoding. */
	for (size_t i = 0; family == AF_INET && i < sizeof(struct in_addr); i++) {
		buffer_put_text(out, i ? "." : "");
		number_put(out, address.at[i]);
	}
	if (family == AF_INET6 && inet_ntop(AF_INET6, address.at, text, sizeof(text)))
		buffer_printf(out, "[%s]", text);
	buffer_put_byte(out, ':');
	number_put(out, port);
}
