#include "base/toml.h"

#define TOML_HEADER_ONLY 1
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
/* Its assertions can fail on a malformed file, which it then goes on to reject. */
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <string>
#include <toml++/toml.h>

/*
 * toml++ 3.3 and 3.4 have undefined behaviour when they ask whether certain letters, such as an
 * accented e, are white space. Characters above U+FFFF are safe. So the parser is given
 * letters moved up to a plane that Unicode leaves empty, and its strings have them moved back.
 */
namespace
{
constexpr char32_t EMPTY_PLANE = 0x40000, PLANE_SIZE = 0x10000;

/* The least character that takes each number of bytes in UTF-8. */
constexpr char32_t LEAST_OF_SIZE[] = { 0, 0, 0x80, 0x800, 0x10000 };

/* Returns the size of the non-ASCII character that starts the text, or 0 if there is none. */
size_t decode(std::string_view text, char32_t &code)
{
	const auto first = static_cast<uint8_t>(text[0]);
	const size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;

	if (first < 0xc0 || first >= 0xf8 || size > text.size())
		return 0;
	code = first & (0x7fU >> size);
	for (const char byte : text.substr(1, size - 1)) {
		if ((byte & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte & 0x3f);
	}
	return code < LEAST_OF_SIZE[size] ? 0 : size;
}

void encode(std::string &out, char32_t code)
{
	size_t size = 4;

	while (code < LEAST_OF_SIZE[size])
		size--;
	out += static_cast<char>(0xff00 >> size | code >> 6 * (size - 1));
	while (--size)
		out += static_cast<char>(0x80 | (code >> 6 * (size - 1) & 0x3f));
}

/* Spaces, surrogates and the byte order mark stay, since the parser must know them. */
bool is_movable(char32_t code)
{
	return code > 0xa0 && code < PLANE_SIZE && !(code >= 0x1680 && code <= 0x2060) &&
	       code != 0x3000 && !(code >= 0xd800 && code <= 0xdfff) && code != 0xfeff;
}

std::string move_letters(std::string_view text, char32_t from_plane, char32_t to_plane)
{
	std::string moved;

	while (!text.empty()) {
		char32_t code = 0;
		const size_t size = decode(text, code);

		if (size && is_movable(code - from_plane)) {
			encode(moved, code - from_plane + to_plane);
			text.remove_prefix(size);
		} else {
			moved += text[0];
			text.remove_prefix(1);
		}
	}
	return moved;
}

char *copy_of(std::string_view parsed)
{
	const std::string text = move_letters(parsed, EMPTY_PLANE, 0);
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
	const toml::parse_result result = toml::parse(move_letters(text, 0, EMPTY_PLANE));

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
