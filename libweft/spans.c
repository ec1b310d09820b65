/* The functions of weft.h that record. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "filter.h"
#include "library.h"

/* Where the return address of the calling function lies. */
#define OWN_SLOT() ((uint64_t)__builtin_dwarf_cfa() - sizeof(uint64_t))

/* A weft_span has the low bits of its epoch, then its site, and then a serial. */
enum {
	SITE_SHIFT = 32,
	EPOCH_SHIFT = 52
};

uint32_t weft_epoch;
static struct span_writer closed;
static __thread struct span_lane lane __attribute__((tls_model("initial-exec"))) = { &closed };

/* The hot path, for a span that nests and has no labels. */
static inline __attribute__((always_inline)) bool send_directly(uint32_t epoch, uint32_t number,
								uint64_t slot)
{
	struct span_writer *writer = lane.writer;

	if (__builtin_expect(lane.epoch != epoch || writer->key != machine_thread_pointer() ||
				     writer->head >= writer->limit,
			     0))
		return false;
	cells_put_timed((struct cell_ring){ &writer->head, writer->cells, lane.shift },
			RT_KIND_NOTE | SPAN_NOTE | number, machine_ticks(), slot);
	return true;
}

static __attribute__((noinline)) bool send(uint32_t epoch, uint32_t number, uint64_t value,
					   const struct span_labels *labels)
{
	const enum span_outcome outcome = host_of(epoch)->write(RT_KIND_NOTE | SPAN_NOTE | number,
								value, labels, epoch, &lane);

	if (outcome == SPAN_NOBODY_LISTENS)
		(void)SWAP_IF(weft_epoch, epoch, 0);
	return outcome == SPAN_WRITTEN;
}

static inline weft_span begin(uint32_t epoch, uint32_t number, uint64_t slot,
			      const struct span_labels *labels)
{
	const uint32_t serial = number & SPAN_ASYNC ? ADD(host_of(epoch)->board->serial, 1) : 0;

	return send(epoch, number, number & SPAN_ASYNC ? serial : slot, labels)
		       ? (uint64_t)epoch << EPOCH_SHIFT | (uint64_t)number << SITE_SHIFT | serial
		       : 0;
}

static weft_span begin_with_labels(uint32_t epoch, uint32_t number, uint64_t slot,
				   const struct weft_label *labels, uint32_t count)
{
	struct span_labels taken;

	taken.count = count;
	taken.cell_bytes = count * RT_CELL_BYTES;
	for (uint32_t i = 0; i < count; i++) {
		const bool is_text =
			labels[i].type == WEFT_TYPE_STRING || labels[i].type == WEFT_TYPE_TRACK;
		const char *text = is_text ? labels[i].value.text : NULL;
		const uint32_t length = text_length(text, SPAN_STRING_BYTES);

		taken.items[i].text = text;
		taken.items[i].word =
			is_text ? length | (uint64_t)(length == SPAN_STRING_BYTES && text[length])
						   << 32
				: labels[i].value.number;
		taken.cell_bytes += (length + RT_DATA_BYTES - 1) / RT_DATA_BYTES * RT_CELL_BYTES;
	}
	return begin(epoch, number, slot, count ? &taken : NULL);
}

static __attribute__((noinline)) weft_span
emit_slowly(struct weft_site *site, uint64_t slot, const struct weft_label *labels, size_t given)
{
	const uint32_t epoch = LOAD(weft_epoch),
		       count = given < SPAN_LABEL_LIMIT ? (uint32_t)given : SPAN_LABEL_LIMIT;
	const uint64_t known = LOAD(site->known);
	const uint32_t number = !epoch ? SITE_MUTED
				: known >> 32 == epoch
					? (uint32_t)known
					: site_find(host_of(epoch), site, labels, count);

	if (number == SITE_MUTED)
		STORE(site->muted_in, epoch);
	else if (number == SITE_UNPLACED)
		ADD(host_of(epoch)->board->unplaced, 1);
	if (number <= SITE_UNPLACED)
		return 0;
	if (known >> 32 != epoch)
		STORE(site->known, (uint64_t)epoch << 32 | number);
	return begin_with_labels(epoch, number, slot, labels, count);
}

weft_span weft_site_emit(struct weft_site *site, const struct weft_label *labels, size_t count)
{
	const uint32_t epoch = LOAD(weft_epoch);
	const uint64_t known = LOAD(site->known);

	if (__builtin_expect((known & ~(uint64_t)SPAN_SITE_MASK) == (uint64_t)epoch << 32 &&
				     !count && send_directly(epoch, (uint32_t)known, OWN_SLOT()),
			     1))
		return (uint64_t)epoch << EPOCH_SHIFT | known << SITE_SHIFT;
	return emit_slowly(site, OWN_SLOT(), labels, count);
}

void weft_end(weft_span span)
{
	const uint32_t epoch = LOAD(weft_epoch),
		       number = span >> SITE_SHIFT & (SPAN_ASYNC | SPAN_SITE_MASK);

	if (span && epoch && (span ^ (uint64_t)epoch << EPOCH_SHIFT) >> EPOCH_SHIFT == 0 &&
	    __builtin_expect((number & SPAN_ASYNC) ||
				     !send_directly(epoch, number | SPAN_ENDS, OWN_SLOT()),
			     0))
		send(epoch, number | SPAN_ENDS, number & SPAN_ASYNC ? (uint32_t)span : OWN_SLOT(),
		     NULL);
}

void weft_site_log(struct weft_site *site, const char *format, ...)
{
	const int saved = errno;
	char message[SPAN_STRING_BYTES + 2];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	errno = saved;
	emit_slowly(site, OWN_SLOT(),
		    (const struct weft_label[]){ WEFT_STRING("message", message) }, 1);
}

static weft_span emit(enum weft_kind kind, int level, const char *target, const char *name,
		      uint64_t slot, const struct weft_label *labels, size_t count)
{
	struct weft_site site = {
		.target = target, .name = name, .level = (uint8_t)level, .kind = (uint8_t)kind
	};

	return LOAD(weft_epoch) ? emit_slowly(&site, slot, labels, count) : 0;
}

weft_span weft_begin(int level, const char *target, const char *name,
		     const struct weft_label *labels, size_t count)
{
	return emit(WEFT_KIND_SPAN, level, target, name, OWN_SLOT(), labels, count);
}

weft_span weft_begin_async(int level, const char *target, const char *name,
			   const struct weft_label *labels, size_t count)
{
	return emit(WEFT_KIND_ASYNC, level, target, name, OWN_SLOT(), labels, count);
}

void weft_instant(int level, const char *target, const char *name, const struct weft_label *labels,
		  size_t count)
{
	emit(WEFT_KIND_INSTANT, level, target, name, OWN_SLOT(), labels, count);
}

void weft_log(int level, const char *target, const char *message)
{
	emit(WEFT_KIND_INSTANT, level, target, "log", OWN_SLOT(),
	     (const struct weft_label[]){ WEFT_STRING("message", message) }, 1);
}

void weft_counter(int level, const char *target, const char *name, double value, const char *unit)
{
	emit(WEFT_KIND_COUNTER, level, target, name, OWN_SLOT(),
	     (const struct weft_label[]){ WEFT_FLOAT("value", value), WEFT_STRING("unit", unit) },
	     unit ? 2 : 1);
}

int weft_is_enabled(int level, const char *target, const char *name)
{
	const uint32_t epoch = LOAD(weft_epoch);
	const struct span_host *host = host_of(epoch);

	return epoch && host->write(0, 0, NULL, epoch, NULL) != SPAN_NOBODY_LISTENS &&
	       log_filter_admits(host->filter, level, target ? target : "", name ? name : "");
}
