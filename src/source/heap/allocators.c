#include "source/heap/allocators.h"

#include "base/text.h"
#include "runtime/abi.h"

/* A placement form of operator new is left out, since no delete pairs with it. */
#define FORMS(name)                                                                                \
	name " " name "RKSt9nothrow_t " name "St11align_val_t " name                               \
	     "St11align_val_tRKSt9nothrow_t "
#define TC_FORMS(name) name " " name "_nothrow " name "_aligned " name "_aligned_nothrow "

/* A library may give one function several of these names, if they take their arguments alike. */
static const struct allocator allocators[] = {
	{ "malloc", "malloc tc_malloc_skip_new_handler", ALLOCATOR_RETURNS, 1 },
	{ "calloc", "calloc", ALLOCATOR_RETURNS, 2, 1 },
	{ "valloc", "valloc", ALLOCATOR_RETURNS, 1 },
	{ "pvalloc", "pvalloc", ALLOCATOR_RETURNS, 1 },
	{ "memalign", "memalign", ALLOCATOR_RETURNS, 2 },
	{ "aligned_alloc", "aligned_alloc", ALLOCATOR_RETURNS, 2 },
	{ "mallocx", "mallocx", ALLOCATOR_RETURNS, 1 },
	{ "posix_memalign", "posix_memalign", ALLOCATOR_STORES, 3 },
	{ "realloc", "realloc", ALLOCATOR_MOVES, 2 },
	{ "reallocarray", "reallocarray", ALLOCATOR_MOVES, 3, 2 },
	{ "rallocx", "rallocx", ALLOCATOR_MOVES, 2 },
	{ "xallocx", "xallocx", ALLOCATOR_RESIZES, 2 },
	{ "free", "free cfree free_sized free_aligned_sized dallocx sdallocx", ALLOCATOR_FREES },
	{ "operator new", FORMS("_Znwm") TC_FORMS("tc_new"), ALLOCATOR_THROWS, 1 },
	{ "operator new[]", FORMS("_Znam") TC_FORMS("tc_newarray"), ALLOCATOR_THROWS, 1 },
	{ "operator delete",
	  FORMS("_ZdlPv") TC_FORMS("tc_delete") "_ZdlPvm _ZdlPvmSt11align_val_t "
						"tc_delete_sized tc_delete_sized_aligned",
	  ALLOCATOR_FREES },
	{ "operator delete[]",
	  FORMS("_ZdaPv") TC_FORMS("tc_deletearray") "_ZdaPvm _ZdaPvmSt11align_val_t "
						     "tc_deletearray_sized "
						     "tc_deletearray_sized_aligned",
	  ALLOCATOR_FREES },
};

/* Those of glibc, jemalloc, jemalloc in a Rust program, and tcmalloc. */
static const char *const prefixes[] = { "", "__libc_", "je_", "_rjem_", "_rjem_je_", "tc_" };

const struct allocator *allocator_find(const char *symbol)
{
	for (size_t i = 0; symbol && i < COUNT_OF(prefixes); i++) {
		if (!text_starts_with(symbol, prefixes[i]))
			continue;
		for (size_t row = 0; row < COUNT_OF(allocators); row++)
			if (text_is_word_of(symbol + strlen(prefixes[i]), allocators[row].symbols))
				return &allocators[row];
	}
	return NULL;
}

uint8_t allocator_argument_count(const struct allocator *allocator)
{
	return allocator->kind == ALLOCATOR_RESIZES ? ALLOCATOR_ARGUMENT_LIMIT
						    : MAX(allocator->size_argument, 1);
}

uint16_t allocator_plan_probe(const struct allocator *allocator, struct buffer *probe)
{
	for (uint16_t i = 0; i < allocator_argument_count(allocator); i++) {
		const struct rt_argument argument = { !i && allocator->kind == ALLOCATOR_STORES
							      ? RT_TAKE_RESULT_PLACE
							      : RT_TAKE_WORD,
						      RT_FROM_REGISTER, i };

		buffer_put(probe, &argument, sizeof(argument));
	}
	if (allocator->kind == ALLOCATOR_FREES)
		return 0;
	buffer_put(probe, &(struct rt_argument){ RT_TAKE_STACK }, sizeof(struct rt_argument));
	return RT_EXIT_WORD | RT_EXIT_BLOCK;
}
