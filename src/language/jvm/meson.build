engine_sources += files(
  'jvm.c',
  'methods.c',
  'structures.c',
)
walkers += ['-include', meson.current_source_dir() / 'walk.bpf.h']
