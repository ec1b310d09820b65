engine_sources += files(
  'functions.c',
  'node.c',
  'objects.c',
  'places.c',
)
walkers += ['-include', meson.current_source_dir() / 'walk.bpf.h']
