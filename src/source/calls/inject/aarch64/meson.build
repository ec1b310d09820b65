engine_sources += files(
  'frame_tables.c',
  'stub.c',
)
