/* Every key of the collector's configuration. */
#pragma once

#include "select/collect_config.h"

/* The modules' tables come first, by their enum. */
enum {
	TABLE_GLOBAL = MODULE_COUNT,
	TABLE_BPF,
	TABLE_USER
};

enum key_type {
	KEY_NUMBER,
	KEY_POWER_OF_TWO,
	KEY_BOOLEAN,
	KEY_STRING,
	KEY_NAMES,
	KEY_PIDS,
	KEY_CHOICES,
	KEY_COUNTERS
};

struct config_key {
	size_t table;
	const char *name;
	enum key_type type;
	size_t offset;	      /* in struct collect_config, or in struct user_config */
	const char *standard; /* its default, in TOML; NULL if it must be given */
	const char *help;
	uint64_t least, most;
	const char *const *choices;
};

/* It ends with one that has no name. */
extern const struct config_key config_keys[];
