engine_sources += files(
  'code.c',
  'language.c',
  'reader.c',
)
subdir('go')
subdir('jvm')
subdir('node')
subdir('python')
