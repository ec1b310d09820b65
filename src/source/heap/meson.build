engine_sources += files(
  'allocators.c',
  'heap.c',
  'heap_thread.c',
  'ledger.c',
  'unwind_rules.c',
)
subdir(machine)
