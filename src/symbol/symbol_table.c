#include "symbol/symbol_table.h"

#include "base/file.h"
#include "base/text.h"
#include "event/catalog.h"
#include "symbol/debug_file.h"

enum {
	ALIAS_SEARCH_LIMIT = 32
};

static void add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name,
		int rank)
{
	char *copy = string_copy(name);

	copy[strcspn(copy, "@")] = 0;
	ARRAY_PUSH(table->symbols, (struct symbol){ address, size, copy, rank });
}

void symbol_table_add_one(struct symbol_table *table, const struct elf_symbol *symbol)
{
	add(table, symbol->address, symbol->size, symbol->name, symbol->rank);
}

static void add_elf_symbol(void *table, const struct elf_symbol *symbol)
{
	if (symbol->is_function && symbol->is_defined)
		symbol_table_add_one(table, symbol);
}

void symbol_table_add_elf(struct symbol_table *table, const struct elf_file *file)
{
	elf_file_each_symbol(file, add_elf_symbol, table);
}

static void add_elf_variable(void *table, const struct elf_symbol *symbol)
{
	if (symbol->is_object && symbol->is_defined)
		symbol_table_add_one(table, symbol);
}

void symbol_table_add_variables(struct symbol_table *table, const struct elf_file *file)
{
	elf_file_each_symbol(file, add_elf_variable, table);
}

/* Lines are "ADDRESS [SIZE] TYPE NAME". A comment may give the build id. */
static bool add_listing(struct symbol_table *table, char *text, const char *build_id)
{
	static const char id_label[] = "# build-id: ";

	if (text_starts_with(text, "\xef\xbb\xbf"))
		text += 3;
	for (char *line, *end; (line = strsep(&text, "\r\n"));) {
		if (text_starts_with(line, id_label) &&
		    !text_starts_with(line + strlen(id_label), build_id))
			return false;

		const uint64_t address = strtoull(line, &end, 16);

		end += strspn(end, " \t");
		if (strcspn(end, " \t") > 1)
			end += strcspn(end, " \t");
		end += strspn(end, " \t");
		if (!address || !*end || !strchr("TtWw", *end))
			continue;

		const char *name = text_trim(end + 1, " \t");

		if (*name)
			add(table, address, 0, name, *end == 'T' ? 2 : 0);
	}
	return true;
}

bool symbol_table_add_directory(struct symbol_table *table, const char *directory, const char *path,
				const char *build_id)
{
	struct elf_file *file = debug_file_find_in(directory, path, build_id);
	SCOPED struct buffer listing = { 0 };
	bool found = file != NULL;

	if (file)
		symbol_table_add_elf(table, file);
	if (file_load(&listing, "%s/%s.sym", directory, path_base(path)) == 0)
		found |= add_listing(table, buffer_string(&listing), build_id);
	elf_file_close(file);
	return found;
}

void symbol_table_add_kernel(struct symbol_table *table, const char *path)
{
	SCOPED struct buffer listing = { 0 };

	file_load(&listing, "%s", path);
	/* A tab leads to the name of a module. */
	for (char *at = buffer_string(&listing); (at = strchr(at, '\t')); at++)
		*at = '\n';
	add_listing(table, buffer_string(&listing), "");
}

/* Of a function's aliases, the one that a programmer would have typed comes first. */
static int by_address_then_merit(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);

	if ((a->rank < 0) != (b->rank < 0))
		return COMPARE(b->rank, a->rank);

	const size_t a_marks = strspn(a->name, "_"), b_marks = strspn(b->name, "_");

	if (a_marks != b_marks)
		return COMPARE(a_marks, b_marks);
	if (a->rank != b->rank)
		return COMPARE(b->rank, a->rank);
	return strlen(a->name) != strlen(b->name) ? COMPARE(strlen(a->name), strlen(b->name))
						  : strcmp(a->name, b->name);
}

static bool has_name(const struct symbol *first, const struct symbol *end, const char *name)
{
	/* Equal names of one rank are neighbours, so only a short list is worth searching. */
	for (const struct symbol *at = end - MIN(end - first, ALIAS_SEARCH_LIMIT); at < end; at++)
		if (strcmp(at->name, name) == 0)
			return true;
	return false;
}

/* Of the symbols at one address. */
static struct symbol merge(struct symbol *first, const struct symbol *end)
{
	struct symbol merged = *first;
	SCOPED struct buffer others = { 0 };

	for (const struct symbol *at = first; at < end; at++) {
		merged.size = MAX(merged.size, at->size);
		if (at->aliases)
			buffer_printf(&others, ALIAS_SEPARATOR "%s", at->aliases);
		else if (at > first && !has_name(first, at, at->name))
			buffer_printf(&others, ALIAS_SEPARATOR "%s", at->name);
	}
	merged.aliases =
		others.size ? string_format("%s%s", merged.name, buffer_string(&others)) : NULL;
	for (const struct symbol *at = first; at < end; at++) {
		free(at > first ? at->name : NULL);
		free(at->aliases);
	}
	return merged;
}

void symbol_table_sort(struct symbol_table *table)
{
	struct symbol *const items = table->symbols.items;
	size_t kept = 0;

	ARRAY_SORT(table->symbols, by_address_then_merit);
	for (size_t first = 0, end = 0; first < table->symbols.count; first = end) {
		while (end < table->symbols.count && items[end].address == items[first].address)
			end++;
		items[kept++] = end == first + 1 ? items[first] : merge(items + first, items + end);
	}
	table->symbols.count = kept;
}

const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
	size_t after;

	ARRAY_FIND_AFTER(after, table->symbols, address, address);
	return after ? &table->symbols.items[after - 1] : NULL;
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_before(table, address);

	return symbol && symbol->address == address ? symbol : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	ARRAY_EACH(symbol, table->symbols) {
		free(symbol->name);
		free(symbol->aliases);
	}
	free(table->symbols.items);
	*table = (struct symbol_table){ 0 };
}
