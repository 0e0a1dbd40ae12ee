unit_tests += [['model', files('test_events.c'), [tracer_dep]]]
