/*
 * How `weft control` reaches a recorder: one datagram each way, on an abstract socket that is named
 * by the recorder's pid. The kernel says who sent each.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "select/function_rules.h"

/* What is to change in a running recording. */
struct control_request {
	uint32_t switch_rule; /* RULE_TRACE_ON or RULE_TRACE_OFF; or 0 */
	uint32_t depth;	      /* or 0 */
	bool has_shortest, is_glob;
	uint64_t shortest_ns;
	struct buffer rules; /* each is an option's letter, its value and a zero */
};

struct control_peer {
	struct sockaddr_un address;
	socklen_t size;
};

/* Adds the request's rules to these. Refuses what only a new recording could do. */
int control_request_add_rules(const struct control_request *request, struct function_rules *rules,
			      struct error *error);

/* For the recorder. Returns a descriptor, or a negative errno. */
int control_listen(void);
/* Returns false if no request waits. It refuses those of other users itself. Free the rules. */
bool control_receive(int fd, struct control_request *request, struct control_peer *peer);
/* The text has a line for each notice, or else the reason for a failure. */
void control_answer(int fd, const struct control_peer *peer, int result, const char *text);

/* `pid` is a recorder, or a process whose calls it records. Shows the answer's notices. */
int control_ask(pid_t pid, const struct control_request *request, struct error *error);
