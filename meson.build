project(
  'segops',
  'c',
  version: run_command('packaging/version.py', files('segops.h'), check: true).stdout().strip(),
  license: 'MIT',
  license_files: 'LICENSE',
  meson_version: '>=1.12',
  default_options: [
    'buildtype=release',
    'optimization=2',
    'c_std=c11',
    'cpp_std=c++17',
    'cuda_std=c++17',
    'warning_level=3',
  ],
)

math_dep = meson.get_compiler('c').find_library('m', required: false)
segops_dep = declare_dependency(include_directories: '.', dependencies: math_dep)
meson.override_dependency('segops', segops_dep)
if meson.is_subproject()
  subdir_done()
endif

has_cpp = add_languages('cpp', native: false, required: false)
has_cuda = has_cpp and add_languages('cuda', native: false, required: get_option('cuda'))

warnings = ['-Wconversion', '-Wshadow']
add_project_arguments(warnings, language: ['c', 'cpp'])

if has_cuda
  cuda_dep = dependency('cuda', static: true)
  arch = get_option('gpu_arch')
  if arch == 'auto'
    smi = find_program('nvidia-smi', required: false)
    arch = smi.found() and run_command(smi, '-L', check: false).returncode() == 0 ? 'native' : 'sm_75'
  endif
  add_project_arguments('-arch=' + arch, language: 'cuda')
  add_project_link_arguments('-arch=' + arch, language: 'cuda')
  if get_option('werror')
    add_project_arguments('-Werror=all-warnings', language: 'cuda')
  endif
endif

fs = import('fs')
subdir('packaging')
subdir('lib')

# `meson install` builds the default targets, so none of these is one.
subdir('examples')
subdir('tests')
if has_cuda
  subdir('bench')
endif
