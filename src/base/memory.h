/* Allocation and growable arrays. Running out of memory aborts, so no caller checks for NULL. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/*
 * Frees a local variable's memory when its block ends. The variable needs an initialiser, and is a
 * pointer or starts with one, as a buffer, a map and an ARRAY do.
 */
#define SCOPED __attribute__((cleanup(scoped_free)))

static inline void scoped_free(const void *variable)
{
	void *memory;

	memcpy(&memory, variable, sizeof(memory));
	free(memory);
}

/* Makes room for `wanted` items. The new room is zeroed. */
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
	__attribute__((returns_nonnull));

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define ARRAY_RESERVE(array, wanted)                                                               \
	((array).items = array_grow((array).items, &(array).capacity, (wanted),                    \
				    sizeof(__typeof__(*(array).items))))

#define ARRAY_PUSH(array, ...)                                                                     \
	do {                                                                                       \
		if (UNLIKELY((array).count == (array).capacity))                                   \
			ARRAY_RESERVE(array, (array).count + 1);                                   \
		(array).items[(array).count] = (__VA_ARGS__);                                      \
		(array).count++;                                                                   \
	} while (0)

/* Takes out `number` items from `index` on. The rest keep their order. */
#define ARRAY_REMOVE(array, index, number)                                                         \
	do {                                                                                       \
		if (number)                                                                        \
			memmove((array).items + (index), (array).items + (index) + (number),       \
				(((array).count -= (number)) - (index)) *                          \
					sizeof(__typeof__(*(array).items)));                       \
	} while (0)

#define ARRAY_EACH(item, array)                                                                    \
	for (__typeof__(*(array).items) *(item) = (array).items;                                   \
	     (item) && (item) < (array).items + (array).count; (item)++)

#define ARRAY_SORT(array, compare)                                                                 \
	do {                                                                                       \
		if ((array).count > 1)                                                             \
			qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)),    \
			      compare);                                                            \
	} while (0)

/* The result that qsort wants from two numbers. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Defines a function for qsort that orders by one member. */
#define DEFINE_ORDER(name, type, member)                                                           \
	static int name(const void *a, const void *b)                                              \
	{                                                                                          \
		return COMPARE(((const type *)a)->member, ((const type *)b)->member);              \
	}

/* In an array sorted by `member`, sets `index` to the first item above `key`, or to the count. */
#define ARRAY_FIND_AFTER(index, array, member, key)                                                \
	do {                                                                                       \
		size_t high_ = (array).count;                                                      \
		for ((index) = 0; (index) < high_;) {                                              \
			const size_t middle_ = (index) + (high_ - (index)) / 2;                    \
			if ((array).items[middle_].member <= (key))                                \
				(index) = middle_ + 1;                                             \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
	} while (0)

/* For qsort and bsearch on an array of uint64_t. */
int compare_u64(const void *a, const void *b);
