engine_sources += files(
  'functions.c',
  'node.c',
  'objects.c',
  'places.c',
)
walkers += 'node'
