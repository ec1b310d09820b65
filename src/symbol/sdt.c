#include "symbol/sdt.h"

enum {
	NOTE_PROBE = 3
};

void sdt_each_probe(const struct elf_file *file,
		    void (*visit)(void *context, const struct sdt_probe *probe), void *context)
{
	struct cursor notes = elf_file_section(file, ".note.stapsdt", NULL);
	struct elf_range base;

	elf_file_section(file, ".stapsdt.base", &base);
	while (cursor_left(&notes)) {
		const uint64_t name_size = cursor_unsigned(&notes, 4),
			       size = cursor_unsigned(&notes, 4), type = cursor_unsigned(&notes, 4);
		struct sdt_probe probe;

		cursor_take(&notes, ROUND_UP(name_size, 4));

		struct cursor body = cursor_take(&notes, ROUND_UP(size, 4));

		probe.address = cursor_unsigned(&body, 8);

		/* A tool may have moved the file's contents since it was linked. */
		const uint64_t linked_base = cursor_unsigned(&body, 8),
			       shift = base.start ? base.start - linked_base : 0;

		probe.address += shift;
		probe.semaphore = cursor_unsigned(&body, 8);
		probe.semaphore += probe.semaphore ? shift : 0;
		probe.provider = cursor_terminated(&body);
		probe.name = cursor_terminated(&body);
		probe.arguments = cursor_terminated(&body);
		if (type == NOTE_PROBE && !body.failed)
			visit(context, &probe);
	}
}
