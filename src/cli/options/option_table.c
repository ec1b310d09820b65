#include "cli/options/option_table.h"

#include <stddef.h>

#define OPTION(id, topic, name, letter, ...) [id] = { name, letter, TOPIC_##topic, __VA_ARGS__ },

const struct option option_table[OPTION_COUNT] = {
#include "cli/options/rows/all.h"
};
