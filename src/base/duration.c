#include "base/duration.h"

#include <ctype.h>
#include <strings.h>

static const struct {
	const char *name;
	uint64_t ns;
} units[] = {
	{ "ns", 1 },
	{ "nsec", 1 },
	{ "us", NS_PER_US },
	{ "usec", NS_PER_US },
	{ "\xc2\xb5s", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "msec", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "sec", NS_PER_S },
	{ "m", 60 * NS_PER_S },
	{ "min", 60 * NS_PER_S },
	{ "h", 3600 * NS_PER_S },
};

bool duration_parse(const char *text, uint64_t size, uint64_t bare_unit_ns, uint64_t *ns)
{
	const char *end = text + size;
	uint64_t whole = 0, fraction = 0, scale = 1, digits = 0;

	for (; text < end && isdigit((unsigned char)*text); text++, digits++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *text - '0', &whole))
			return false;
	if (text < end && *text == '.') {
		for (text++; text < end && isdigit((unsigned char)*text); text++, digits++) {
			if (scale < NS_PER_S) {
				fraction = fraction * 10 + (uint64_t)(*text - '0');
				scale *= 10;
			}
		}
	}
	while (text < end && *text == ' ')
		text++;

	const size_t length = (size_t)(end - text);
	uint64_t unit = length ? 0 : bare_unit_ns;

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strlen(units[i].name) == length &&
		    strncasecmp(units[i].name, text, length) == 0)
			unit = units[i].ns;
	fraction = unit >= scale ? unit / scale * fraction : unit * fraction / scale;
	return digits && unit && !__builtin_mul_overflow(whole, unit, ns) &&
	       !__builtin_add_overflow(*ns, fraction, ns);
}

uint8_t *duration_write(uint8_t *at, uint64_t ns)
{
	const char *unit = " us";
	uint64_t thousandths = ns;

	if (UNLIKELY(ns >= NS_PER_MS)) {
		if (ns < NS_PER_S)
			unit = " ms", thousandths = ns / NS_PER_US;
		else if (ns < 1000 * NS_PER_S)
			unit = "  s", thousandths = ns / NS_PER_MS;
		else if (ns < 60000 * NS_PER_S)
			unit = "  m", thousandths = ns / (60 * NS_PER_MS);
		else if (ns < 3600000 * NS_PER_S)
			unit = "  h", thousandths = ns / (3600 * NS_PER_MS);
		else
			unit = "  y", thousandths = ns / (31557600 * NS_PER_MS);
	}

	const uint32_t whole = (uint32_t)thousandths / 1000, part = (uint32_t)thousandths % 1000;

	at[0] = (uint8_t)(whole >= 100 ? '0' + whole / 100 : ' ');
	at[1] = (uint8_t)(whole >= 10 ? '0' + whole / 10 % 10 : ' ');
	at[2] = (uint8_t)('0' + whole % 10);
	at[3] = '.';
	at[4] = (uint8_t)('0' + part / 100);
	at[5] = (uint8_t)('0' + part / 10 % 10);
	at[6] = (uint8_t)('0' + part % 10);
	for (size_t i = 0; i < 3; i++)
		at[7 + i] = (uint8_t)unit[i];
	return at + DURATION_WIDTH;
}

void duration_put(struct buffer *out, uint64_t ns)
{
	uint8_t text[DURATION_WIDTH];

	duration_write(text, ns);
	for (size_t i = 0; i < DURATION_WIDTH; i++)
		if (text[i] != ' ' || (i && text[i - 1] != ' '))
			buffer_put_byte(out, text[i]);
}
