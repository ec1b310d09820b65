engine_sources += files(
  'language.c',
)
subdir('python')
