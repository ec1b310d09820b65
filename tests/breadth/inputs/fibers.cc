// Fibers of Boost.Context that throw on their own stacks, and are unwound when they are dropped.
#include <boost/context/fiber.hpp>
#include <iostream>
#include <stdexcept>
#include <vector>

using boost::context::fiber;

static long sum;

__attribute__((noinline)) static void descend(fiber &caller, int depth)
{
	if (depth == 0)
		throw std::runtime_error("bottom");
	caller = std::move(caller).resume();
	descend(caller, depth - 1);
	sum--;
}

static fiber work(fiber &&caller)
{
	for (;;) {
		try {
			descend(caller, 7);
		} catch (const std::runtime_error &) {
			sum++;
		}
	}
}

int main()
{
	std::vector<fiber> fibers;

	for (int i = 0; i < 20; i++)
		fibers.emplace_back(work);
	for (int round = 0; round < 1000; round++) {
		for (fiber &each : fibers)
			each = std::move(each).resume();
	}
	fibers.clear();
	std::cout << sum << '\n';
}
