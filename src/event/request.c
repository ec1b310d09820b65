#include "event/request.h"

#define REQUEST_SCHEMA(title, own_class)                                                           \
	{                                                                                          \
		.name = (title), .class = (own_class), .field_count = REQUEST_FIELD_COUNT,         \
		.fields = {                                                                        \
			{ "duration", FIELD_UNSIGNED, "" },                                        \
			{ "queue_ns", FIELD_UNSIGNED, "" },                                        \
			{ "peer", FIELD_TEXT, "" },                                                \
			{ "bytes", FIELD_UNSIGNED, "" },                                           \
			{ "reply_bytes", FIELD_UNSIGNED, "" },                                     \
			{ "ending", FIELD_TEXT, "bare" },                                          \
			{ "is_unsure", FIELD_UNSIGNED, "boolean" },                                \
			{ "connection", FIELD_UNSIGNED, "hex" },                                   \
			{ "first_tid", FIELD_UNSIGNED, "" },                                       \
			{ "whole_ns", FIELD_UNSIGNED, "" },                                        \
			{ "reply_ns", FIELD_UNSIGNED, "" },                                        \
			{ "late_ns", FIELD_UNSIGNED, "" },                                         \
		},                                                                                 \
	}

const struct schema schema_request = REQUEST_SCHEMA(REQUEST_PREFIX "NAME", EVENT_REQUEST);
const struct schema schema_upstream = REQUEST_SCHEMA(UPSTREAM_PREFIX "NAME", EVENT_UPSTREAM);

const char *const request_endings[] = { "answered", "closed", "unfinished" };
