criterion = dependency('criterion', include_type: 'system')
test_args = [
  '-DPAGETRACE_PATH="@0@"'.format(pagetrace.full_path()),
  '-DTESTS_BUILD_DIR="@0@"'.format(meson.current_build_dir()),
  '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
]
support_dep = declare_dependency(
  link_with: static_library('support', 'support/run.c', 'support/child.c',
    c_args: test_args, dependencies: [criterion, profile_dep, jansson]),
  compile_args: test_args,
  dependencies: [criterion, profile_dep, jansson])

# Each folder adds its Criterion programs: [name, sources, dependencies]. Unit tests start no
# traced program, and also run under ASan and UBSan.
unit_tests = []
system_tests = []
subdir('fixtures')
subdir('figures')
subdir('files')
subdir('harmless')
subdir('fuzz')
subdir('gate')
subdir('bench')
subdir('heap')
subdir('html')
subdir('install')
subdir('output')
subdir('profile')
subdir('symbols')
subdir('touch')
subdir('tracer')

foreach suite, programs : {'unit': unit_tests, 'system': system_tests}
  foreach program : programs
    test(program[0],
      executable('test-' + program[0], program[1], dependencies: [support_dep, program[2]]),
      suite: suite, args: ['--timeout=120', '--verbose'], timeout: 400, is_parallel: false, depends: pagetrace)
  endforeach
endforeach
