# Not at the top of the build folder, which is on the include path.
single_header = custom_target(
  output: 'segops.h',
  depfile: 'segops.h.d',
  command: [find_program('single_header.py'), '@OUTPUT@', '--depfile', '@DEPFILE@'],
  build_by_default: true,
)

headers = get_option('includedir') / 'segops'
install_headers('../segops.h', '../segops_impl.cuh', '../dtypes.def', '../ops.def',
                subdir: 'segops')
install_subdir('../impl', install_dir: headers, install_tag: 'devel')
install_data('../LICENSE', install_dir: get_option('datadir') / 'licenses/segops')

import('pkgconfig').generate(
  name: 'segops',
  description: 'Segmented operations on CUDA GPUs and on the CPU',
  subdirs: 'segops',
  libraries: math_dep.found() ? '-lm' : [],
  install_dir: get_option('datadir') / 'pkgconfig',
)

# CMakeLists.txt fills in the same templates.
cmake_dir = get_option('datadir') / 'cmake/segops'
cmake_values = {
  'VERSION': meson.project_version(),
  'HEADERS': fs.relative_to(get_option('prefix') / headers, get_option('prefix') / cmake_dir),
}
foreach name : ['segopsConfig.cmake', 'segopsConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_values,
                 install_dir: cmake_dir, install_tag: 'devel')
endforeach
