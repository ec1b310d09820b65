#include "decode/process_text.h"

#include <linux/capability.h>
#include <signal.h>

#include "decode/constants.h"

enum {
	CAPABILITY_SETS = 3
};

void signal_info_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes)
{
	const size_t word = pointee_word_bytes(pointee);
	const uint64_t number = cursor_unsigned(&bytes, sizeof(int32_t));

	cursor_take(&bytes, sizeof(int32_t));

	const int64_t code = cursor_signed(&bytes, sizeof(int32_t));
	const bool is_of_child = number == SIGCHLD && code > 0 && code != SI_KERNEL,
		   is_queued = code == SI_QUEUE || code == SI_MESGQ;

	cursor_take(&bytes, word - sizeof(int32_t));
	pointee_put_number(out, "{ .si_signo: ", "signal", number);
	if (number)
		pointee_put_number(out, ", .si_code: ", is_of_child ? "child_code" : "signal_code",
				   (uint32_t)code);
	if (number && (is_of_child || is_queued || code == SI_USER || code == SI_TKILL)) {
		pointee_put_number(out, ", .si_pid: ", "",
				   cursor_unsigned(&bytes, sizeof(int32_t)));
		pointee_put_number(out, ", .si_uid: ", "",
				   cursor_unsigned(&bytes, sizeof(int32_t)));
	}
	if (is_of_child)
		pointee_put_number(out, ", .si_status: ", code == CLD_EXITED ? "" : "signal",
				   cursor_unsigned(&bytes, sizeof(int32_t)));
	else if (number && is_queued)
		pointee_put_number(out, ", .si_int: ", "hex",
				   cursor_unsigned(&bytes, sizeof(int32_t)));
	buffer_put_text(out, " }");
}

void signal_mask_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes,
		      struct piece set)
{
	const uint64_t address = cursor_unsigned(&bytes, pointee_word_bytes(pointee));

	if (set.status == PIECE_WHOLE)
		pointee_put_number(out, "{ .sigmask: ", "signal_set",
				   cursor_unsigned(&set.bytes, sizeof(uint64_t)));
	else if (address)
		pointee_put_number(out, "{ .sigmask: ", "hex", address);
	else
		buffer_put_text(out, "{ .sigmask: NULL");
	pointee_put_number(out, ", .sigsetsize: ", "",
			   cursor_unsigned(&bytes, pointee_word_bytes(pointee)));
	buffer_put_text(out, " }");
}

/* As with signals, a set that has most of the known ones is shown by those that it lacks. */
static void put_capabilities(struct buffer *out, uint64_t bits)
{
	const struct constant_set *names = constants_find("capability");
	const uint64_t known = (UINT64_C(1) << names->count) - 1;
	const bool is_mostly_full =
		!(bits & ~known) && (size_t)__builtin_popcountll(bits) > 2 * names->count / 3;

	buffer_put_text(out, is_mostly_full ? "~[" : "[");
	for (bits = is_mostly_full ? known & ~bits : bits; bits; bits &= bits - 1) {
		pointee_put_number(out, "", "capability", (uint64_t)__builtin_ctzll(bits));
		buffer_put_text(out, bits & (bits - 1) ? " " : "");
	}
	buffer_put_byte(out, ']');
}

bool capabilities_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes)
{
	static const char *const titles[CAPABILITY_SETS] = { "{ .effective: ", ", .permitted: ",
							     ", .inheritable: " };
	struct cursor header = pointee_neighbour(pointee, 0);
	const uint64_t version = cursor_unsigned(&header, sizeof(uint32_t));
	const size_t halves =
		version == _LINUX_CAPABILITY_VERSION_1 ? 1
		: version == _LINUX_CAPABILITY_VERSION_2 || version == _LINUX_CAPABILITY_VERSION_3
			? 2
			: 0;
	uint64_t sets[CAPABILITY_SETS] = { 0 };

	for (size_t i = 0; i < halves * CAPABILITY_SETS; i++)
		sets[i % CAPABILITY_SETS] |= cursor_unsigned(&bytes, sizeof(uint32_t))
					     << 32 * (i / CAPABILITY_SETS);
	if (!halves || bytes.failed)
		return false;
	for (size_t i = 0; i < CAPABILITY_SETS; i++) {
		buffer_put_text(out, titles[i]);
		put_capabilities(out, sets[i]);
	}
	buffer_put_text(out, " }");
	return true;
}
