unit_tests += [['symbols',
  files('build.c', 'modules.c', 'test_expression.c', 'test_modules.c', 'test_names.c',
    'test_walk.c'),
  symbols_dep]]
system_tests += [['stacks', files('build.c', 'test_stacks.c'), []]]
