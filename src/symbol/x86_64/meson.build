engine_sources += files(
  'conventions.c',
  'indirect_functions.c',
  'passing.c',
  'plt_stubs.c',
)
