engine_sources += files(
  'jvm.c',
  'methods.c',
  'structures.c',
)
walkers += 'jvm'
