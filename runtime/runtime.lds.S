/* A flat image with no writable data. The other parts of the reservation are only addresses. */
#include "abi.h"

PHDRS { code PT_LOAD FLAGS(5); }

SECTIONS
{
	. = 0;
	.text : {
		HIDDEN(rt_base = .);
		*(.header) *(.text .text.*) *(.rodata .rodata.*)
	} :code
	HIDDEN(rt_state = rt_base + RT_STATE_OFFSET);
	HIDDEN(rt_threads = rt_base + RT_THREADS_OFFSET);
	HIDDEN(rt_process = rt_base + RT_CONTROL_OFFSET - RT_LARGEST_PAGE_BYTES);
	HIDDEN(rt_control = rt_base + RT_CONTROL_OFFSET);
	ASSERT(. <= RT_FRAMES_OFFSET, "the runtime's code is too big")
	.rela.dyn : { *(.rela.*) }
	/* GNU ld may write just a header here. Any entry would need relocation. */
	.got : { *(.got .got.plt) }
	.data : { *(.data .data.* .bss .bss.*) }
	ASSERT(SIZEOF(.data) == 0, "the runtime must have no data of its own")
	ASSERT(SIZEOF(.rela.dyn) == 0, "the runtime must need no relocation")
	/DISCARD/ : { *(.eh_frame .note.* .comment) }
}
