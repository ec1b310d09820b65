cli_sources += files(
  'of_disks.c',
  'of_samples.c',
  'of_scheduler.c',
  'percpu_stat.c',
  'perf_prof_words.c',
  'presets.c',
  'wide_targets.c',
)
