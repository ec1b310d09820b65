#include "work.h"

static inline __attribute__((always_inline)) void spin(long rounds)
{
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds)); /* spins */
}

SEPARATE long work(long rounds, const char *label, enum colour colour) /* work */
{
	sink += label[0];
	spin(rounds); /* calls spin */
	sink += colour;
	return 42;
}
