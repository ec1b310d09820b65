engine_sources += files(
  'registers.c',
)
