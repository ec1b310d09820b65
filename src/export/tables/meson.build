engine_sources += files(
  'by_name.c',
  'events.c',
  'frames.c',
  'table.c',
  'threads.c',
)
