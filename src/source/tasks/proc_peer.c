#include "source/tasks/proc_peer.h"

#include <arpa/inet.h>
#include <linux/magic.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum {
	PEER_COLUMN = 2,
	INODE_COLUMN = 9,
	WORD_DIGITS = 8
};

static const char *column_of(const char *line, int column)
{
	for (line += strspn(line, " "); column > 0; column--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	return line;
}

/* The address is in words of the machine's own byte order. A colon and the port follow. */
static void parse_peer(const char *text, struct tasks_pseudo_file *socket)
{
	const size_t digits = strcspn(text, ":"),
		     words = MIN(digits / WORD_DIGITS, COUNT_OF(socket->address));

	for (size_t i = 0; i < words; i++) {
		char word[WORD_DIGITS + 1] = { 0 };

		memcpy(word, text + i * WORD_DIGITS, WORD_DIGITS);
		socket->address[i] = (uint32_t)strtoul(word, NULL, 16);
	}
	socket->family = words == 1 ? AF_INET : AF_INET6;
	socket->port = text[digits] ? htons((uint16_t)strtoul(text + digits + 1, NULL, 16)) : 0;
}

bool proc_peer_find(uint32_t tid, const char *link, size_t link_size,
		    struct tasks_pseudo_file *socket)
{
	static const char *const tables[] = { "tcp", "tcp6", "udp", "udp6" };
	SCOPED char *name = string_format("%.*s", (int)link_size, link);
	SCOPED struct buffer text = { 0 };

	if (!text_starts_with(name, "socket:["))
		return false;
	*socket = (struct tasks_pseudo_file){ SOCKFS_MAGIC, text_number_after(name, "[") };
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		if (file_load(&text, "/proc/%u/net/%s", tid, tables[i]) < 0)
			continue;
		for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
			if (strtoull(column_of(line, INODE_COLUMN), NULL, 10) != socket->inode)
				continue;
			parse_peer(column_of(line, PEER_COLUMN), socket);
			return true;
		}
	}
	return false;
}
