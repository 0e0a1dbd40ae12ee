gate_sketch = declare_dependency(
  link_with: static_library('sketch', 'sketch.c', dependencies: [support_dep, output_dep]),
  dependencies: output_dep)
unit_tests += [['gate',
  files('test_exports.c', 'test_massif.c', 'test_refusals.c', 'test_stacks.c', 'test_verdict.c'),
  gate_sketch]]

gate_builds = {
  'O0': ['-O0', '-g'],
  'O2': ['-O2', '-g'],
  'O2-plain': ['-O2', '-g0'],
  'O2-stripped': ['-O2', '-g0'],
  'O2-grown': ['-O2', '-g', '-DGROWTH=4'],
}
foreach name, flags : gate_builds
  executable('tables-' + name, 'tables.c', c_args: flags,
    link_args: name.endswith('stripped') ? ['-s'] : [], override_options: ['b_sanitize=none'])
endforeach
system_tests += [['gate-programs', files('test_comment.c', 'test_programs.c'), gate_sketch]]
