#include "language/jvm/methods.h"

#include "arch/machine.h"
#include "base/text.h"

enum {
	FIRST_WITHOUT_ZEROES = 20, /* in its numbers */
	LAST_BYTE_VALUES = 192,
	NUMBER_BYTES = 5,
	HAS_LINES = 1,
	LONG_PAIR = 0xff,
	LINES_LIMIT_BYTES = 1 << 20,
};

static const char *const standard_packages[] = {
	"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL
};
/* A class does not tell where it is from, so these stand for the libraries that servers use. */
static const char *const library_packages[] = { "akka.",
						"ch.qos.",
						"clojure.",
						"com.fasterxml.",
						"com.google.",
						"com.mongodb.",
						"com.mysql.",
						"com.zaxxer.",
						"groovy.",
						"io.grpc.",
						"io.lettuce.",
						"io.micrometer.",
						"io.netty.",
						"io.opentelemetry.",
						"io.quarkus.",
						"io.undertow.",
						"io.vertx.",
						"jakarta.",
						"kotlin.",
						"kotlinx.",
						"okhttp3.",
						"okio.",
						"oracle.",
						"org.apache.",
						"org.codehaus.",
						"org.eclipse.",
						"org.glassfish.",
						"org.h2.",
						"org.hibernate.",
						"org.jboss.",
						"org.mariadb.",
						"org.postgresql.",
						"org.slf4j.",
						"org.springframework.",
						"reactor.",
						"redis.clients.",
						"scala.",
						"software.amazon.",
						NULL };

/* Each byte but the last adds six bits. */
uint32_t jvm_take_number(struct cursor *bytes, uint16_t major)
{
	const uint32_t skipped = major >= FIRST_WITHOUT_ZEROES;
	uint32_t sum = 0;

	for (unsigned i = 0, byte = LAST_BYTE_VALUES; i < NUMBER_BYTES && byte >= LAST_BYTE_VALUES;
	     i++)
		sum += ((byte = cursor_byte(bytes)) - skipped) << 6 * i;
	return sum;
}

static uint32_t take_signed(struct cursor *bytes, uint16_t major)
{
	const uint32_t number = jvm_take_number(bytes, major);

	return number >> 1 ^ -(number & 1);
}

/* Each pair is a step of the index and one of the line. They are in no order. */
static uint32_t line_at(const struct language_code *code, uint64_t index)
{
	struct cursor pairs = cursor_over(code->lines.data, code->lines.size);
	uint32_t start = 0, line = 0, best_start = 0, best = 0;

	for (uint8_t pair; (pair = cursor_byte(&pairs));) {
		start += pair == LONG_PAIR ? take_signed(&pairs, code->format) : pair >> 3U;
		line += pair == LONG_PAIR ? take_signed(&pairs, code->format) : pair & 7U;
		if (start <= index && (!best || start > best_start))
			best_start = start, best = line;
	}
	return best;
}

static char *read_symbol(struct language_reader *reader, const struct jvm_layout *layout,
			 uint64_t symbol)
{
	struct buffer text = { 0 };

	language_reader_bytes(
		reader, &text, symbol + layout->symbol_text,
		language_reader_number(reader, symbol + layout->symbol_length, sizeof(uint16_t)),
		UINT16_MAX);
	return buffer_string(&text);
}

/* Takes the address of its index in the pool. Returns 0 if it has none. */
static uint64_t symbol_in(struct language_reader *reader, const struct jvm_layout *layout,
			  uint64_t pool, uint64_t address)
{
	const uint64_t index = language_reader_number(reader, address, sizeof(uint16_t));

	return index ? language_reader_word(reader,
					    pool + layout->pool_bytes + index * WORD_BYTES) &
			       ~UINT64_C(1)
		     : 0;
}

/* Java's own stack traces leave these out too. */
static bool is_glue(const char *class)
{
	return strstr(class, "$$Lambda") ||
	       (text_starts_with(class, "java/lang/invoke/") &&
		(strstr(class, "$Holder") || strstr(class, "LambdaForm$")));
}

static struct language_code name_method(const char *class, const char *method, const char *file)
{
	const char *slash = strrchr(class, '/');
	struct language_code code = {
		string_format("%s.%s", class, method),
		file[0] ? string_format("%.*s%s", slash ? (int)(slash + 1 - class) : 0, class, file)
			: string_copy(class),
		.is_hidden = is_glue(class)
	};

	for (char *at = code.name; (at = strchr(at, '/'));)
		*at = '.';
	code.flags = FUNCTION_OF_LANGUAGE |
		     (text_starts_with_any(code.name, standard_packages)  ? FUNCTION_STANDARD
		      : text_starts_with_any(code.name, library_packages) ? FUNCTION_OF_PACKAGE
									  : 0);
	return code;
}

/* The lines follow the bytecode. */
static void read_lines(struct language_reader *reader, const struct jvm_layout *layout,
		       uint64_t constants, uint64_t code_bytes, struct language_code *code)
{
	const uint64_t start = layout->constants_bytes + code_bytes,
		       words = language_reader_number(reader, constants + layout->constants_words,
						      sizeof(uint32_t));

	if (language_reader_number(reader, constants + layout->constants_flags, 1) & HAS_LINES)
		language_reader_bytes(reader, &code->lines, constants + start,
				      words * WORD_BYTES - start, LINES_LIMIT_BYTES);
	code->format = (uint8_t)layout->major;
	code->line = line_at(code, 0);
}

void jvm_methods_add_frame(struct language_reader *reader, const struct jvm_layout *layout,
			   uint64_t method, uint64_t index)
{
	const uint64_t constants = language_reader_word(reader, method + layout->method_constants),
		       pool = language_reader_word(reader, constants + layout->constants_pool),
		       class = language_reader_word(reader, pool + layout->pool_class),
		       code_bytes = language_reader_number(
			       reader, constants + layout->constants_code_bytes, sizeof(uint16_t));
	const uint64_t identity[] = { constants, code_bytes,
				      language_reader_word(reader, class + layout->class_name),
				      symbol_in(reader, layout, pool,
						constants + layout->constants_name) },
		       key = language_reader_key(reader, identity, COUNT_OF(identity));
	const struct language_code *code = map_get(&reader->codes, key);

	if (!code) {
		const uint64_t source = symbol_in(reader, layout, pool, pool + layout->pool_file);
		SCOPED char *class_name = read_symbol(reader, layout, identity[2]);
		SCOPED char *name = read_symbol(reader, layout, identity[3]);
		SCOPED char *file = source ? read_symbol(reader, layout, source) : string_copy("");
		struct language_code found = name_method(class_name, name, file);

		read_lines(reader, layout, constants, code_bytes, &found);
		code = language_reader_keep(reader, key, found);
	}
	if (code)
		ARRAY_PUSH(reader->frames,
			   (struct language_frame){ code, index < code_bytes ? line_at(code, index)
									     : 0 });
}
