engine_sources += files(
  'allocators.c',
  'epilogue.c',
  'heap.c',
  'heap_thread.c',
  'ledger.c',
  'unwind_rules.c',
)
