cli_sources = files(
  'check.c', 'compare.c', 'gate.c', 'gate_endings.c', 'gate_input.c', 'main.c', 'mark.c',
  'options.c', 'record.c', 'recording.c', 'report.c', 'runs.c',
)
pagetrace = executable('pagetrace', cli_sources,
  c_args: strict, dependencies: [output_dep, tracer_dep], install: true,
  link_args: get_option('static') ? ['-static', '-Wl,-Map=pagetrace.map'] : [])
