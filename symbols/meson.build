symbols_sources = files(
  'elf/debug_file.c', 'elf/dwarf_view.c', 'elf/elf_file.c', 'elf/file_image.c', 'elf/module.c',
  'elf/module_set.c',
  'names/demangle.c', 'names/die_name.c', 'names/folded_code.c', 'names/namer.c',
  'names/range_index.c', 'names/source_index.c', 'names/symbol_index.c', 'names/unit_functions.c',
  'runtimes/go_table.c', 'runtimes/perf_map.c',
  'unwind/arch.c', 'unwind/arch_aarch64.c', 'unwind/arch_i386.c', 'unwind/arch_x86_64.c',
  'unwind/cfi.c', 'unwind/code_map.c', 'unwind/expression.c', 'unwind/frame_rules.c',
  'unwind/stack_reader.c', 'unwind/unwinder.c', 'unwind/x86_decode.c',
)
symbols_libraries = [
  glib,
  deflate,
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('threads'),
  cc.find_library('iberty'),
]
# This folder stays off the include path, where its demangle.h would hide libiberty's.
symbols_dep = declare_dependency(
  link_with: static_library('symbols', symbols_sources, implicit_include_directories: false,
    include_directories: root, c_args: strict, dependencies: symbols_libraries),
  include_directories: root,
  dependencies: symbols_libraries)
