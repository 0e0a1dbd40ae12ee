executable('app', 'app.c', build_by_default: false) # for the linter; scripts/test-install builds it
system_tests += [['scripts', files('test_scripts.c'), []]]
