engine_sources += files(
  'budget.c',
  'children.c',
  'drop_choice.c',
  'thinning.c',
)
