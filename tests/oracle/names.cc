// The names for --demangle.
namespace shapes
{
template <typename T> T twice(T side)
{
	return side + side;
}
} // namespace shapes

int main()
{
	return shapes::twice(0);
}
