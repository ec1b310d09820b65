#include "base/output.h"

#include "base/file.h"

void output_flush(struct output *output)
{
	if (!output->failure)
		output->failure = file_write_all(output->fd, output->text.data, output->text.size);
	output->written_bytes += output->text.size;
	output->text.size = 0;
}

int output_finish(struct output *output)
{
	output_flush(output);
	buffer_free(&output->text);
	return output->failure;
}
