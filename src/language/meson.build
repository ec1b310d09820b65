engine_sources += files(
  'language.c',
)
subdir('go')
subdir('python')
