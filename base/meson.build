base_dep = declare_dependency(
  link_with: static_library('base', 'error.c', 'pair_table.c', 'range_map.c', 'units.c',
    implicit_include_directories: false, include_directories: root, c_args: strict,
    dependencies: [glib, libm]),
  include_directories: root,
  dependencies: [glib, libm])
