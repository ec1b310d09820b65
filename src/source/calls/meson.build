engine_sources += files(
  'calls.c',
)
subdir('inject')
subdir('plan')
subdir('read')
