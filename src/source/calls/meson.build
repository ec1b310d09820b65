engine_sources += files(
  'calls.c',
  'calls_state.c',
)
subdir('inject')
subdir('plan')
subdir('read')
