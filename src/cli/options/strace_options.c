#include "cli/options/strace_options.h"

#include "base/memory.h"
#include "base/text.h"

char **strace_words(char *const *words, struct error *error)
{
	ARRAY(char *) kept = { 0 };

	for (char *const *word = words; *word && text_starts_with(*word, "--") && (*word)[2];
	     word++)
		if (text_starts_with(*word, "--inject") || text_starts_with(*word, "--fault")) {
			error_set(error, EINVAL,
				  "cannot use %s: weft never changes what a syscall does", *word);
			return NULL;
		}
	do
		ARRAY_PUSH(kept, *words);
	while (*words++);
	return kept.items;
}
