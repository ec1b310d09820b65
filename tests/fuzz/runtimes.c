/*
 * The JVM's and V8's structures, as a torn read may find them. Each two bytes of the input become a
 * word of the process's memory: a pointer into that memory, or a small number in one of two forms.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "language/jvm/layout.h"
#include "language/language.h"
#include "language/node/layout.h"

enum {
	WORDS = 512,
	MEMORY_BYTES = WORDS * sizeof(uint64_t)
};

static uint64_t word_of(uint16_t code, const uint64_t *memory)
{
	const uint64_t number = code >> 2;

	return code & 2 ? number << (code & 1 ? 32 : 0)
			: (uintptr_t)&memory[number % WORDS] + (code & 1);
}

static void read_as(size_t language, const void *place, size_t size, struct language_reader *reader)
{
	language_reader_begin(reader, getpid());
	if (!languages[language]->read_place(cursor_over(place, size), reader))
		return;
	ARRAY_EACH(frame, reader->frames)
		language_code_hash(frame->code);
}

static void read_as_jvm(const uint64_t *memory, struct language_reader *reader)
{
	struct jvm_place place = { { .major = memory[0] & 8 ? 25 : 17,
				     .blob_code = 8,
				     .compiled_bytes = 80,
				     .compiled_id = 16,
				     .compiled_method = 24,
				     .compiled_pcs = 32,
				     .compiled_pcs_end = 40,
				     .compiled_scopes = 48,
				     .compiled_metadata = 56,
				     .compiled_tables = memory[0] & 8 ? 64 : 0,
				     .constants_bytes = 40,
				     .constants_name = 8,
				     .constants_code_bytes = 16,
				     .constants_flags = 24,
				     .constants_words = 32,
				     .pool_bytes = 16,
				     .pool_file = 8,
				     .symbol_text = 8 },
				   .subject = memory[1],
				   .pc = memory[2] };

	read_as(LANGUAGE_jvm, &place, sizeof(place), reader);
	place.blob = (uintptr_t)&memory[4];
	place.subject = (uint32_t)memory[6];
	read_as(LANGUAGE_jvm, &place, sizeof(place), reader);
}

static void read_as_v8(const uint64_t *memory, struct language_reader *reader)
{
	const struct v8_place place = { { .major = memory[0] & 8 ? 14 : 11,
					  .shared_name = 8,
					  .shared_script = 16,
					  .shared_flags = 24,
					  .stream_bytes = memory[0] & 8 ? 32 : 16,
					  .code_inlining = 8,
					  .code_positions = 16,
					  .code_instructions = 24,
					  .code_bytes = 32,
					  .bytecode_positions = 8,
					  .inlining_functions = 1,
					  .inlining_calls = 2,
					  .scope_variables = 3,
					  .shared_type = 128,
					  .scope_type = 129,
					  .script_type = 130,
					  .stream_type = 131,
					  .bytecode_type = 132,
					  .positions_type = 133 },
					memory[1],
					0,
					{ { (uintptr_t)&memory[64], memory[64] } },
					memory[2],
					memory[3] };

	read_as(LANGUAGE_node, &place, sizeof(place), reader);
}

void fuzz_runtimes(struct cursor input)
{
	uint64_t *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct language_reader reader = { 0 };

	for (size_t i = 0; i < WORDS && cursor_left(&input); i++)
		memory[i] = word_of((uint16_t)cursor_unsigned(&input, sizeof(uint16_t)), memory);
	read_as_jvm(memory, &reader);
	read_as_v8(memory, &reader);
	language_reader_free(&reader);
	munmap(memory, MEMORY_BYTES);
}
