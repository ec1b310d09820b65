/* The name of an HTTP request: its method and its path, less all that may be an id or a secret. */
#pragma once

#include "decode/protocols/protocol.h"

void http_name_write(char name[REQUEST_NAME_BYTES], const char *method, struct cursor target);
