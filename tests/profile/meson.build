unit_tests += [['profile', files('test_memory_map.c', 'test_census.c', 'test_bounds.c', 'test_units.c'), []]]
