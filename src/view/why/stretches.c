#include "view/why/stretches.h"

void stretches_add(struct stretches *stretches, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return;
	if (stretches->list.count &&
	    stretches->list.items[stretches->list.count - 1].to_ns == from_ns)
		stretches->list.items[stretches->list.count - 1].to_ns = to_ns;
	else
		ARRAY_PUSH(stretches->list, (struct stretch){ from_ns, to_ns });
}

uint64_t stretches_cover_ns(const struct stretches *stretches, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t ns = 0;
	size_t index;

	ARRAY_FIND_AFTER(index, stretches->list, to_ns, from_ns);
	for (; index < stretches->list.count && stretches->list.items[index].from_ns < to_ns;
	     index++)
		ns += overlap_ns(from_ns, to_ns, stretches->list.items[index].from_ns,
				 stretches->list.items[index].to_ns);
	return ns;
}
