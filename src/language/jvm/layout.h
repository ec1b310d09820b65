/* Where one JVM keeps what weft reads. The walker and the recorder share this. */
#pragma once

#include <linux/types.h>

#define JVM_HEAP_LIMIT 3
#define JVM_HEADER_BYTES 511 /* that are read of a blob of code */

/* The addresses are the process's. The rest are offsets in bytes, unless they say otherwise. */
struct jvm_layout {
	struct jvm_heap {
		__u64 start, end, map;
	} heaps[JVM_HEAP_LIMIT]; /* of code */
	__u64 interpreter_start, interpreter_end;
	__u64 entry_return; /* of the stub through which C++ calls Java */
	__u64 threads;	    /* of the pointer to their list */
	__u64 is_collecting;
	__u16 major; /* of the version */
	__u16 segment_shift, block_bytes;
	__u16 list_count, list_items;
	__u16 thread_anchor, thread_state, thread_stack, thread_stack_bytes, thread_monitor;
	__u16 thread_system, system_pointer; /* the pthread_t, in the second's own record */
	__u16 monitor_owner, wrapper_anchor;
	/* A blob of code is a compiled method if its header has that size. */
	__u16 blob_header_bytes, blob_frame_words, blob_body, blob_code, blob_data, compiled_bytes;
	__u16 compiled_id, compiled_method, compiled_stubs, compiled_first_pc;
	__u16 compiled_pcs, compiled_pcs_end, compiled_scopes, compiled_metadata;
	__u16 compiled_tables; /* of the pointer that those are from; or 0, if they are in the blob
				*/
	__u16 compiled_metadata_base;
	__u16 method_constants, constants_bytes, constants_pool, constants_name;
	__u16 constants_code_bytes, constants_flags, constants_words;
	__u16 pool_bytes, pool_class, pool_file, class_name, symbol_length, symbol_text;
};

/* A frame as the walker found it. */
struct jvm_place {
	struct jvm_layout layout;
	__u64 blob;    /* or 0, if it is interpreted */
	__u64 subject; /* the compilation's id; or the method */
	__u64 pc;      /* or the bytecode's address */
	__u64 is_return;
};
