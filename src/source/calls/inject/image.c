#include "source/calls/inject/image.h"

#include "embedded.h"
#include "runtime/embed.h"

EMBED(runtime_bytes, "runtime/runtime.bin");
EMBED(preload_bytes, "runtime/preload.so");

struct cursor image_runtime(void)
{
	return cursor_over(runtime_bytes, runtime_bytes_size);
}

struct cursor image_preload(void)
{
	return cursor_over(preload_bytes, preload_bytes_size);
}

const struct rt_image *image_header(void)
{
	return (const void *)runtime_bytes;
}
