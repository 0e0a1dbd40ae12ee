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

subdir('fixtures')

# Each folder adds its Criterion programs: [name, sources, dependencies]. Unit tests start no
# traced program. A program is in two of Meson's suites: its folder's, and 'unit' or 'system'.
foreach folder : ['figures', 'files', 'harmless', 'fuzz', 'gate', 'bench', 'heap', 'agent', 'html',
                  'install',
                  'model', 'output', 'profile', 'symbols', 'touch', 'tracer']
  unit_tests = []
  system_tests = []
  subdir(folder)
  foreach kind, programs : {'unit': unit_tests, 'system': system_tests}
    foreach program : programs
      results = meson.current_build_dir() / program[0] + '.tap' # for scripts/check-skips
      test(program[0],
        executable('test-' + program[0], program[1], dependencies: [support_dep, program[2]]),
        suite: [kind, folder], args: ['--timeout=120', '--verbose', '--tap=' + results],
        timeout: 400, is_parallel: false, depends: pagetrace)
    endforeach
  endforeach
endforeach
