#include "store/step_writer.h"

void step_writer_finish(struct step_writer *steps, struct store_writer *writer)
{
	call_encoder_flush(&steps->encoder, writer);
	call_encoder_free(&steps->encoder);
	free(steps->stack.items);
	*steps = (struct step_writer){ 0 };
}
