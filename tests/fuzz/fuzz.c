/*
 * One libFuzzer program for every parser. WEFT_FUZZ names the target. With WEFT_FUZZ=unseal, it
 * turns the stream on its standard input into a seed.
 */
#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "cli/command_table.h"
#include "remote/link.h"

enum {
	WORD_LIMIT = 32,
	OPEN_DIRECTORIES = 8
};

static const struct target {
	const char *name;
	void (*run)(struct cursor input);
} targets[] = {
	{ "recording", fuzz_recording },
	{ "uftrace", fuzz_uftrace },
	{ "perf", fuzz_perf },
	{ "ring", fuzz_ring },
	{ "recv", fuzz_recv },
	{ "uftrace-recv", fuzz_uftrace_recv },
	{ "pull", fuzz_pull },
	{ "selector", fuzz_selector },
	{ "expression", fuzz_expression },
	{ "filter", fuzz_filter },
	{ "unwind", fuzz_unwind },
	{ "requests", fuzz_requests },
	{ "runtimes", fuzz_runtimes },
	{ "summaries", fuzz_summaries },
	{ "plans", fuzz_plans },
	{ "questions", fuzz_questions },
};

static const struct target *chosen;
static char *scratch;
static int home_fd, scratch_fd, null_fd;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libtraceevent leaks a part of a format that it rejects. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent";
}

void fuzz_command(const char *line)
{
	char *copy = string_copy(line), *rest = copy, *words[WORD_LIMIT] = { 0 };
	struct invocation invocation = { .arguments.all = words };

	for (size_t count = 0; count + 1 < WORD_LIMIT && (words[count] = strsep(&rest, " "));)
		count++;
	command_dispatch(&invocation, words);
	notice_redirect(null_fd);
	arguments_free(&invocation.arguments);
	free(copy);
}

void fuzz_write(const char *path, struct cursor bytes)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd >= 0)
		file_write_all(fd, bytes.at, cursor_left(&bytes));
	file_close(fd);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file, (void)kind;
	return place->level ? remove(path) : 0;
}

void fuzz_empty(const char *directory)
{
	nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

void fuzz_seal(struct cursor input, struct buffer *stream)
{
	const struct file_header start = file_header_make();
	static ZSTD_CCtx *compressor;
	struct chunk_header header;

	if (cursor_left(&input) && *input.at == (uint8_t)FILE_MAGIC[0]) {
		buffer_put(stream, input.at, cursor_left(&input));
		return;
	}
	compressor = compressor ? compressor : ZSTD_createCCtx();
	buffer_put(stream, &start, sizeof(start));
	while (cursor_left(&input) >= sizeof(header)) {
		memcpy(&header, cursor_take(&input, sizeof(header)).at, sizeof(header));

		const size_t size = MIN(header.raw_bytes, cursor_left(&input)),
			     room = ZSTD_compressBound(size);
		const uint8_t *plain = cursor_take(&input, size).at;
		uint8_t *place = buffer_reserve(stream, sizeof(header) + room),
			*payload = place + sizeof(header);

		header.raw_bytes = header.stored_bytes = (uint32_t)size;
		if (header.kind < MESSAGE_HELLO)
			header.stored_bytes = (uint32_t)ZSTD_compressCCtx(
				compressor, payload, room, plain, size, ZSTD_minCLevel());
		else
			memcpy(payload, plain, size);
		header.payload_hash = chunk_hash_payload(payload, header.stored_bytes);
		chunk_header_seal(&header);
		memcpy(place, &header, sizeof(header));
		stream->size += sizeof(header) + header.stored_bytes;
	}
}

char *fuzz_text(struct cursor input)
{
	return string_format("%.*s", (int)cursor_left(&input),
			     input.at ? (const char *)input.at : "");
}

static _Noreturn void unseal(void)
{
	struct link link = { .frame_limit = LINK_FRAME_LIMIT };
	struct message message;

	file_load(&link.in, "/dev/stdin");
	while (link_next(&link, &message)) {
		struct chunk_header *header = &message.header;
		uint8_t *plain = memory_zeroed(header->raw_bytes + 1, 1);

		ZSTD_decompress(plain, header->raw_bytes, message.payload.at, header->stored_bytes);
		if (header->kind != MESSAGE_START) {
			file_write_all(STDOUT_FILENO, header, sizeof(*header));
			file_write_all(STDOUT_FILENO, plain, header->raw_bytes);
		}
		free(plain);
	}
	_exit(EXIT_SUCCESS);
}

static void remove_scratch(void)
{
	fuzz_empty(scratch);
	rmdir(scratch);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("WEFT_FUZZ");

	(void)argc, (void)argv;
	if (name && strcmp(name, "unseal") == 0)
		unseal();
	for (size_t i = 0; name && i < COUNT_OF(targets); i++)
		chosen = strcmp(targets[i].name, name) == 0 ? &targets[i] : chosen;
	for (size_t i = 0; !chosen && i < COUNT_OF(targets); i++)
		puts(targets[i].name);
	if (!chosen)
		exit(EXIT_FAILURE);
	scratch = string_format("%s/weft-fuzz-XXXXXX", file_temporary_directory());
	if (!mkdtemp(scratch))
		abort();
	atexit(remove_scratch);
	home_fd = open(".", O_PATH | O_CLOEXEC);
	scratch_fd = open(scratch, O_PATH | O_CLOEXEC);
	notice_redirect(null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (fchdir(scratch_fd) < 0)
		abort();
	chosen->run(cursor_over(data, size));
	return fchdir(home_fd);
}
