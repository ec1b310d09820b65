#pragma once

#define SEPARATE __attribute__((noinline))

/* Both units have these types, and so dwz finds something to share. */
enum colour {
	RED,
	GREEN,
	BLUE,
	A_NAME_THAT_IS_LONG_ENOUGH_TO_BE_WORTH_SHARING
};

extern volatile long sink;

long work(long rounds, const char *label, enum colour colour);
