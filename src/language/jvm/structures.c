#include "language/jvm/structures.h"

#include <errno.h>
#include <stdio.h>
#include <xxhash.h>

#include "language/jvm/layout.h"

enum {
	OLDEST_MAJOR = 17,
	NEWEST_MAJOR = 25,
	ENTRY_LIMIT = 4096,
	NAME_BYTES = 64,
	/* In words, of an entry in each table. */
	FIELD_IS_STATIC = 3,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	FIELD_WORDS,
	TYPE_SIZE = 4,
	TYPE_WORDS,
};

struct structures {
	struct language_reader *reader;
	/* One more than each offset, address or size, by the hash of "Type::field" or of "Type". */
	struct map values;
	bool lacks_one;
};

static void put_name(struct language_reader *reader, uint64_t address, struct buffer *name)
{
	char text[NAME_BYTES + 1] = { 0 };

	language_reader_copy(reader, address, text, NAME_BYTES);
	buffer_put_text(name, text);
}

/* The JVM fills in some entries as it is loaded, so its file does not have them. */
static void read_table(struct structures *all, uint64_t pointer, size_t words)
{
	const uint64_t start = language_reader_word(all->reader, pointer);
	SCOPED struct buffer name = { 0 };
	uint64_t entry[FIELD_WORDS] = { 0 };

	for (size_t i = 0; i < ENTRY_LIMIT; i++, name.size = 0) {
		language_reader_copy(all->reader, start + i * words * WORD_BYTES, entry,
				     words * WORD_BYTES);
		if (!entry[0])
			return;
		put_name(all->reader, entry[0], &name);
		if (words == FIELD_WORDS) {
			buffer_put_text(&name, "::");
			put_name(all->reader, entry[1], &name);
		}

		const size_t index = words == TYPE_WORDS		? TYPE_SIZE
				     : (uint32_t)entry[FIELD_IS_STATIC] ? FIELD_ADDRESS
									: FIELD_OFFSET;

		map_put(&all->values, XXH3_64bits(name.data, name.size),
			(void *)(uintptr_t)(entry[index] + 1));
	}
}

/* Takes its names in different versions, with spaces between them. */
static uint64_t value_of(struct structures *all, const char *names)
{
	for (size_t size; *names; names += size + (names[size] != 0)) {
		const uintptr_t value = (uintptr_t)map_get(
			&all->values, XXH3_64bits(names, size = strcspn(names, " ")));

		if (value)
			return value - 1;
	}
	all->lacks_one = true;
	return 0;
}

static uint64_t word_of(struct structures *all, uint64_t object, const char *names)
{
	return language_reader_word(all->reader, object + value_of(all, names));
}

#define AT(member) offsetof(struct jvm_layout, member)

static const struct {
	size_t member;
	const char *names;
	uint16_t from, until; /* the versions that need it, unless they are 0 */
} offsets[] = {
	{ AT(block_bytes), "HeapBlock" },
	{ AT(list_count), "ThreadsList::_length" },
	{ AT(list_items), "ThreadsList::_threads" },
	{ AT(thread_anchor), "JavaThread::_anchor" },
	{ AT(thread_state), "JavaThread::_thread_state" },
	{ AT(thread_stack), "JavaThread::_stack_base" },
	{ AT(thread_stack_bytes), "JavaThread::_stack_size" },
	{ AT(thread_monitor), "JavaThread::_current_pending_monitor" },
	{ AT(thread_system), "JavaThread::_osthread Thread::_osthread" },
	{ AT(system_pointer), "OSThread::_pthread_id" },
	{ AT(monitor_owner), "ObjectMonitor::_owner" },
	{ AT(wrapper_anchor), "JavaCallWrapper::_anchor" },
	{ AT(blob_header_bytes), "CodeBlob::_header_size" },
	{ AT(blob_frame_words), "CodeBlob::_frame_size" },
	{ AT(blob_body), "CodeBlob::_frame_complete_offset" },
	{ AT(blob_code), "CodeBlob::_code_begin CodeBlob::_code_offset" },
	{ AT(blob_data), "CodeBlob::_data_offset", 23, 24 },
	{ AT(compiled_bytes), "nmethod" },
	{ AT(compiled_id), "nmethod::_compile_id" },
	{ AT(compiled_method), "CompiledMethod::_method nmethod::_method" },
	{ AT(compiled_stubs), "nmethod::_stub_offset" },
	{ AT(compiled_first_pc), "nmethod::_orig_pc_offset" },
	{ AT(compiled_pcs), "nmethod::_scopes_pcs_offset" },
	{ AT(compiled_pcs_end), "nmethod::_scopes_data_offset nmethod::_dependencies_offset" },
	{ AT(compiled_scopes), "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset" },
	{ AT(compiled_metadata), "nmethod::_metadata_offset CodeBlob::_relocation_size" },
	{ AT(compiled_tables), "nmethod::_immutable_data", 23 },
	{ AT(compiled_metadata_base), "CodeBlob::_mutable_data", 25 },
	{ AT(method_constants), "Method::_constMethod" },
	{ AT(constants_bytes), "ConstMethod" },
	{ AT(constants_pool), "ConstMethod::_constants" },
	{ AT(constants_name), "ConstMethod::_name_index" },
	{ AT(constants_code_bytes), "ConstMethod::_code_size" },
	{ AT(constants_flags), "ConstMethod::_flags ConstMethod::_flags._flags" },
	{ AT(constants_words), "ConstMethod::_constMethod_size" },
	{ AT(pool_bytes), "ConstantPool" },
	{ AT(pool_class), "ConstantPool::_pool_holder" },
	{ AT(pool_file), "ConstantPool::_source_file_name_index" },
	{ AT(class_name), "Klass::_name" },
	{ AT(symbol_length), "Symbol::_length" },
	{ AT(symbol_text), "Symbol::_body" },
};

static void read_offsets(struct structures *all, struct jvm_layout *layout)
{
	for (size_t i = 0; i < COUNT_OF(offsets); i++)
		if (layout->major >= offsets[i].from &&
		    (!offsets[i].until || layout->major <= offsets[i].until))
			memcpy((char *)layout + offsets[i].member,
			       &(uint16_t){ (uint16_t)value_of(all, offsets[i].names) },
			       sizeof(uint16_t));
	all->lacks_one |= layout->compiled_bytes > JVM_HEADER_BYTES ||
			  value_of(all, "JavaFrameAnchor::_last_Java_pc") != WORD_BYTES ||
			  value_of(all, "JavaFrameAnchor::_last_Java_fp") != 2 * WORD_BYTES;
}

static void read_addresses(struct structures *all, struct jvm_layout *layout)
{
	const uint64_t heaps = word_of(all, 0, "CodeCache::_heaps"),
		       items = word_of(all, heaps, "GrowableArray<int>::_data"),
		       interpreter = word_of(all, 0, "AbstractInterpreter::_code");
	const uint32_t count = (uint32_t)word_of(all, heaps, "GrowableArrayBase::_len");

	for (uint32_t i = 0; i < MIN(count, JVM_HEAP_LIMIT); i++) {
		const uint64_t heap = language_reader_word(all->reader,
							   items + (uint64_t)i * WORD_BYTES),
			       memory = heap + value_of(all, "CodeHeap::_memory");

		layout->heaps[i] =
			(struct jvm_heap){ word_of(all, memory, "VirtualSpace::_low"),
					   word_of(all, memory, "VirtualSpace::_high_boundary"),
					   word_of(all, heap + value_of(all, "CodeHeap::_segmap"),
						   "VirtualSpace::_low") };
		layout->segment_shift =
			(uint16_t)word_of(all, heap, "CodeHeap::_log2_segment_size");
	}
	layout->interpreter_start = word_of(all, interpreter, "StubQueue::_stub_buffer");
	layout->interpreter_end = layout->interpreter_start +
				  (uint32_t)word_of(all, interpreter, "StubQueue::_buffer_limit");
	layout->entry_return = word_of(all, 0, "StubRoutines::_call_stub_return_address");
	layout->threads = value_of(all, "ThreadsSMRSupport::_java_thread_list");
	layout->is_collecting =
		word_of(all, 0, "Universe::_collectedHeap") +
		value_of(all, "CollectedHeap::_is_gc_active CollectedHeap::_is_stw_gc_active");
}

static int read_layout(struct structures *all, struct language_runtime *runtime)
{
	struct jvm_layout layout = { .major = (uint16_t)word_of(
					     all, 0, "Abstract_VM_Version::_vm_major_version") };

	/* The first thread is counted once all that is read here has been made. */
	if (!(uint32_t)word_of(all, 0, "Threads::_number_of_threads") || !layout.major)
		return -EAGAIN;
	snprintf(runtime->version, sizeof(runtime->version), "%u", layout.major);
	if (layout.major < OLDEST_MAJOR || layout.major > NEWEST_MAJOR)
		return -ENOTSUP;
	read_offsets(all, &layout);
	read_addresses(all, &layout);
	if (all->lacks_one || all->reader->has_failed)
		return all->lacks_one ? -ENOTSUP : -EAGAIN;
	memcpy(runtime->layout, &layout, sizeof(layout));
	return 0;
}

int jvm_structures_read(struct language_reader *reader, uint64_t bias,
			struct language_runtime *runtime)
{
	const struct jvm_tables *tables = (const struct jvm_tables *)runtime->layout;
	struct structures all = { reader };

	read_table(&all, bias + tables->fields, FIELD_WORDS);
	read_table(&all, bias + tables->types, TYPE_WORDS);

	const int result = read_layout(&all, runtime);

	map_free(&all.values, NULL);
	return result;
}
