/*
 * libweft: spans, instants and counters for weft's timeline. docs/libweft.md is the manual.
 *
 *	WEFT_SPAN(WEFT_INFO, "http", "request", WEFT_STRING("path", path), WEFT_INT("size", size));
 *
 * In a macro, the level, target, name and keys must be constant. Its labels are not evaluated while
 * nothing records. With WEFT_DISABLE defined, nothing is left to link.
 */
#ifndef WEFT_H
#define WEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_level {
	WEFT_ERROR = 1,
	WEFT_WARN,
	WEFT_INFO,
	WEFT_DEBUG,
	WEFT_TRACE
};

enum weft_type {
	WEFT_TYPE_INT = 1,
	WEFT_TYPE_UINT,
	WEFT_TYPE_FLOAT,
	WEFT_TYPE_BOOL,
	WEFT_TYPE_STRING,
	WEFT_TYPE_TRACK,    /* a string: the named track that it goes on */
	WEFT_TYPE_FLOW,	    /* a number: an arrow joins all that have it, in time order */
	WEFT_TYPE_FLOW_END, /* the same, and frees the number */
};

struct weft_label {
	const char *key;
	uint64_t type; /* an enum weft_type */
	union {
		uint64_t number;
		double real;
		const char *text;
	} value;
};

/* A span that is open; or 0 for one that is not recorded. */
typedef uint64_t weft_span;

/* What follows, up to the macros, is for their use. */

enum weft_kind {
	WEFT_KIND_SCOPE = 1,
	WEFT_KIND_SPAN,
	WEFT_KIND_ASYNC,
	WEFT_KIND_INSTANT,
	WEFT_KIND_COUNTER
};

struct weft_site {
	uint32_t muted_in; /* an epoch */
	uint32_t line;
	uint64_t known;
	const char *target, *name, *file;
	uint8_t level, kind;
};

#define WEFT_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))

#ifdef WEFT_DISABLE
#define WEFT_FUNCTION_(declaration, result)                                                        \
	WEFT_INLINE_ declaration                                                                   \
	{                                                                                          \
		return result;                                                                     \
	}
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#ifdef __clang__
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define WEFT_FUNCTION_(declaration, result) __attribute__((visibility("default"))) declaration;
#else
#define WEFT_FUNCTION_(declaration, result)                                                        \
	__attribute__((visibility("default"), noplt)) declaration;
#endif
/* Each recording has its own; 0 while there is none. */
__attribute__((visibility("default"))) extern uint32_t weft_epoch;
#endif

WEFT_FUNCTION_(weft_span weft_site_emit(struct weft_site *site, const struct weft_label *labels,
					size_t count),
	       0)
__attribute__((format(printf, 2, 3)))
WEFT_FUNCTION_(void weft_site_log(struct weft_site *site, const char *format, ...), )

	/* The plain functions, for names made at run time and for other languages. They keep no
	   pointer. */

	/* It nests in its thread, and must end there. */
	WEFT_FUNCTION_(weft_span weft_begin(int level, const char *target, const char *name,
					    const struct weft_label *labels, size_t count),
		       0)
	/* It may end on any thread. */
	WEFT_FUNCTION_(weft_span weft_begin_async(int level, const char *target, const char *name,
						  const struct weft_label *labels, size_t count),
		       0) WEFT_FUNCTION_(void weft_end(weft_span span), )
		WEFT_FUNCTION_(void weft_instant(int level, const char *target, const char *name,
						 const struct weft_label *labels, size_t count), )
			WEFT_FUNCTION_(void weft_log(int level, const char *target,
						     const char *message), )
	/* The unit may be NULL. */
	WEFT_FUNCTION_(void weft_counter(int level, const char *target, const char *name,
					 double value, const char *unit), )
	/* Whether something records, and its filter takes this. */
	WEFT_FUNCTION_(int weft_is_enabled(int level, const char *target, const char *name), 0)

	/* Lets `weft collect` connect. Returns 0 or a negative errno. */
	WEFT_FUNCTION_(int weft_listen(const char *path), 0)
	/* Also admits a collector of this user. Returns 0 or a negative errno. */
	WEFT_FUNCTION_(int weft_admit(uint32_t uid), 0)
		WEFT_FUNCTION_(void weft_stop_listening(void), )

#ifdef WEFT_DISABLE
#pragma GCC diagnostic pop
#endif

#define WEFT_LABEL_MAKER_(function, member, c_type)                                                \
	WEFT_INLINE_ struct weft_label function(const char *key, enum weft_type type,              \
						c_type value)                                      \
	{                                                                                          \
		struct weft_label label;                                                           \
                                                                                                   \
		label.key = key;                                                                   \
		label.type = type;                                                                 \
		label.value.member = value;                                                        \
		return label;                                                                      \
	}

			WEFT_LABEL_MAKER_(weft_number_label_, number, uint64_t)
				WEFT_LABEL_MAKER_(weft_real_label_, real, double)
					WEFT_LABEL_MAKER_(weft_text_label_, text, const char *)

						WEFT_INLINE_
	void weft_end_scope_(const weft_span *span)
{
	if (__builtin_expect(*span != 0, 0))
		weft_end(*span);
}

#ifdef __cplusplus
}
#define WEFT_CAST_(type, value) static_cast<type>(value)
#else
#define WEFT_CAST_(type, value) ((type)(value))
#endif

#define WEFT_JOIN_AGAIN_(a, b) a##b
#define WEFT_JOIN_(a, b) WEFT_JOIN_AGAIN_(a, b)
#define WEFT_LAST_ weft_number_label_("", WEFT_TYPE_INT, 0)

#ifdef WEFT_DISABLE
#define WEFT_IF_ON_(kind, level, target, name, ...)                                                \
	if (0) {                                                                                   \
		struct weft_site weft_site_ = { 0, 0, 0, target, name, "", level, kind };          \
		__VA_ARGS__;                                                                       \
	}
#else
#define WEFT_IF_ON_(kind, level, target, name, ...)                                                \
	static struct weft_site weft_site_ = {                                                     \
		0, __LINE__, 0, target, name, __FILE__, level, kind                                \
	};                                                                                         \
	if (__builtin_expect(__atomic_load_n(&weft_site_.muted_in, __ATOMIC_RELAXED) !=            \
				     __atomic_load_n(&weft_epoch, __ATOMIC_RELAXED),               \
			     0)) {                                                                 \
		__VA_ARGS__;                                                                       \
	}
#endif

#define WEFT_EMIT_(kind, level, target, name, ...)                                                 \
	__extension__({                                                                            \
		weft_span weft_begun_ = 0;                                                         \
		WEFT_IF_ON_(kind, level, target, name,                                             \
			    const struct weft_label weft_labels_[] = { __VA_ARGS__ };              \
			    const size_t weft_count_ =                                             \
				    sizeof(weft_labels_) / sizeof(*weft_labels_) - 1;              \
			    weft_begun_ = weft_site_emit(                                          \
				    &weft_site_, weft_count_ ? weft_labels_ : NULL, weft_count_))  \
		weft_begun_;                                                                       \
	})

/* The labels. */
#define WEFT_INT(key, value)                                                                       \
	weft_number_label_(key, WEFT_TYPE_INT, WEFT_CAST_(uint64_t, WEFT_CAST_(int64_t, value)))
#define WEFT_UINT(key, value) weft_number_label_(key, WEFT_TYPE_UINT, WEFT_CAST_(uint64_t, value))
#define WEFT_FLOAT(key, value) weft_real_label_(key, WEFT_TYPE_FLOAT, WEFT_CAST_(double, value))
#define WEFT_BOOL(key, value) weft_number_label_(key, WEFT_TYPE_BOOL, (value) ? 1 : 0)
#define WEFT_STRING(key, value) weft_text_label_(key, WEFT_TYPE_STRING, value)
#define WEFT_TRACK(name) weft_text_label_("track", WEFT_TYPE_TRACK, name)
#define WEFT_FLOW(id) weft_number_label_("flow", WEFT_TYPE_FLOW, WEFT_CAST_(uint64_t, id))
#define WEFT_FLOW_END(id)                                                                          \
	weft_number_label_("flow_end", WEFT_TYPE_FLOW_END, WEFT_CAST_(uint64_t, id))

/* Each of these four takes a level, a target, a name and any labels. */
#define WEFT_SPAN(...)                                                                             \
	const weft_span WEFT_JOIN_(weft_scope_, __COUNTER__)                                       \
		__attribute__((cleanup(weft_end_scope_), unused)) =                                \
			WEFT_EMIT_(WEFT_KIND_SCOPE, __VA_ARGS__, WEFT_LAST_)
#define WEFT_BEGIN(...) WEFT_EMIT_(WEFT_KIND_SPAN, __VA_ARGS__, WEFT_LAST_)
#define WEFT_BEGIN_ASYNC(...) WEFT_EMIT_(WEFT_KIND_ASYNC, __VA_ARGS__, WEFT_LAST_)
#define WEFT_INSTANT(...) ((void)WEFT_EMIT_(WEFT_KIND_INSTANT, __VA_ARGS__, WEFT_LAST_))

#define WEFT_END(span)                                                                             \
	__extension__({                                                                            \
		const weft_span weft_ending_ = (span);                                             \
		weft_end_scope_(&weft_ending_);                                                    \
	})

/* A level, a target, a name and a value. WEFT_STRING("unit", ...) and WEFT_TRACK() may follow. */
#define WEFT_COUNTER(level, target, name, ...)                                                     \
	WEFT_COUNTER_(level, target, name, __VA_ARGS__, WEFT_LAST_)
#define WEFT_COUNTER_(level, target, name, value, ...)                                             \
	((void)WEFT_EMIT_(WEFT_KIND_COUNTER, level, target, name, WEFT_FLOAT("value", value),      \
			  __VA_ARGS__))

/* A level, a target, and the arguments of printf. */
#define WEFT_LOG(level, target, ...)                                                               \
	do {                                                                                       \
		WEFT_IF_ON_(WEFT_KIND_INSTANT, level, target, "log",                               \
			    weft_site_log(&weft_site_, __VA_ARGS__))                               \
	} while (0)

#endif
