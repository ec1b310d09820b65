engine_sources += files(
  'spans.c',
)
