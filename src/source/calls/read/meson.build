engine_sources += files(
  'allowance.c',
  'arena.c',
  'arena_file.c',
  'nester.c',
  'parking.c',
  'placements.c',
  'plain_cells.c',
  'ring.c',
  'step_output.c',
  'trigger_readings.c',
  'values.c',
)
