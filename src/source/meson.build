engine_sources += files(
  'bpf_loader.c',
  'bpf_programs.c',
  'bpf_types.c',
  'frame_names.c',
  'series.c',
  'source.c',
  'stacks.c',
)
subdir('calls')
subdir('collect')
subdir('counters')
subdir('ftrace')
subdir('heap')
subdir('requests')
subdir('sampler')
subdir('spans')
subdir('tasks')
