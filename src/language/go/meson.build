engine_sources += files(
  'go.c',
  'types.c',
)
walkers += ['-include', meson.current_source_dir() / 'walk.bpf.h']
