#include "base/toml.h"

#define TOML_HEADER_ONLY 1
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
/* Its assertions can fail on a malformed file, which it then goes on to reject. */
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

namespace
{
char *copy_of(std::string_view text)
{
	char *copy = new char[text.size() + 1]();

	text.copy(copy, text.size());
	return copy;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth. */
void convert(toml_node &out, const toml::node &node)
{
	out.line = node.source().begin.line;
	if (const toml::table *table = node.as_table()) {
		out.kind = TOML_TABLE;
		out.children = new toml_node[table->size()]();
		for (const auto &[key, value] : *table) {
			toml_node &child = out.children[out.count++];

			convert(child, value);
			child.key = copy_of(key.str());
			child.line = key.source().begin.line;
		}
	} else if (const toml::array *array = node.as_array()) {
		out.kind = TOML_ARRAY;
		out.children = new toml_node[array->size()]();
		for (const toml::node &item : *array)
			convert(out.children[out.count++], item);
	} else {
		out.kind = node.is_string()    ? TOML_STRING
			   : node.is_integer() ? TOML_INTEGER
			   : node.is_boolean() ? TOML_BOOLEAN
					       : TOML_OTHER;
		out.text = node.is_string() ? copy_of(node.value_or(std::string_view())) : nullptr;
		out.number = node.is_boolean() ? node.value_or(false) : node.value_or(int64_t{ 0 });
	}
}
} // namespace

void toml_parse(toml_node *root, const char *text)
{
	const toml::parse_result result = toml::parse(text);

	*root = toml_node{};
	if (result) {
		convert(*root, result.table());
		return;
	}
	root->kind = TOML_ERROR;
	root->line = result.error().source().begin.line;
	root->text = copy_of(result.error().description());
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void toml_free(toml_node *root)
{
	for (size_t i = 0; i < root->count; i++)
		toml_free(&root->children[i]);
	delete[] root->children;
	delete[] root->key;
	delete[] root->text;
}
