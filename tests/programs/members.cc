// Passes structs in each way that the calling convention has. main() says what each member holds.
#include <string>
#include <string_view>

enum kind {
	SMALL,
	LARGE = 5
};
struct base {
	long inherited;
};
struct node : base {
	int id;
	char tag[4];
	const char *name;
	unsigned flag : 1;
	int delta : 5;
	union {
		short half;
	};
	kind size;
	double ratio;
	struct {
		int x, y;
	} at;
	std::string owner;
	std::string_view view;
	node *next;
};
struct ints {
	int a, b;
	const char *text;
};
struct floats {
	float u, v;
	double w;
};
struct mixed {
	double d;
	int i, j;
};
struct large {
	long first, second;
	int third, fourth;
};

#define KEEP __attribute__((noinline)) void
volatile long sink;

KEEP by_pointer(double skipped, node *n)
{
	sink = n ? n->id : (long)skipped;
}

KEEP by_reference(int first, const node &n)
{
	sink = first + n.id;
}

KEEP by_copy(node n)
{
	sink = n.id;
}

KEEP by_value(ints i, floats f, mixed m, large l)
{
	sink = i.a + i.b + *i.text + (long)(f.u + f.v + f.w + m.d) + m.i + m.j + l.first + l.fourth;
}

int main()
{
	node last = { { 1 }, 22 };
	node first = { { 3 },	 -11,	  { 'f', 'u', 'l', 'l' },
		       "first",	 1,	  -7,
		       { 300 },	 LARGE,	  0.25,
		       { 8, 9 }, "owner", "seen",
		       &last };

	by_pointer(1.5, &first);
	by_pointer(1.5, &last);
	by_pointer(1.5, nullptr);
	by_reference(4, first);
	by_copy(first);
	by_value({ 1, -2, "text" }, { 0.5, 1.5, 2.5 }, { 3.5, 6, 7 }, { 10, 20, 30, 40 });
}
