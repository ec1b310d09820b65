engine_sources += files(
  'codec.c',
  'gather.c',
  'outline.c',
  'parts.c',
  'stored.c',
  'summarise.c',
  'summary.c',
  'summing.c',
)
