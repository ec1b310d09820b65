engine_sources += files(
  'idioms.c',
  'insn.c',
  'registers.c',
)
