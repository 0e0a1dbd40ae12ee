system_tests += [['files', files('../tracer/expect.c', 'test_files.c'), []]]
unit_tests += [['module-life', files('test_module_life.c'), [symbols_dep]]]

foreach name : ['churn', 'from_memfd', 'leased', 'owner', 'stopped_server']
  executable(name, name + '.c', c_args: fixture_args, include_directories: root,
    override_options: ['b_sanitize=none'])
endforeach
shared_module('plugin', 'plugin.c', c_args: fixture_args, name_prefix: '',
  override_options: ['b_sanitize=none'])
