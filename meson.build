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
  # The runtime is asked, as the tests would ask it: not every GPU comes with nvidia-smi.
  has_gpu = false
  if meson.can_run_host_binaries()
    search = meson.get_compiler('cuda').run(
      'int main() { int gpus = 0; return cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0; }',
      name: 'a search for a GPU',
    )
    assert(search.compiled(), 'nvcc cannot build a program; -Dcuda=disabled leaves it out')
    has_gpu = search.returncode() == 0
  endif
  wants_kernels = has_gpu or get_option('gpu_pairs') != 'auto'
  arch = get_option('gpu_arch')
  if arch == 'auto' and has_gpu
    arch = 'native'
  elif arch == 'auto'
    # PTX alone takes half the time to build, and runs on the same GPUs.
    arch = wants_kernels or get_option('shared') or get_option('python') ? 'sm_75' : 'compute_75'
  endif
  arch_arg = arch.contains(',') ? '-gencode=arch=' + arch.replace(',', ',code=') : '-arch=' + arch
  add_project_arguments(arch_arg, language: 'cuda')
  add_project_link_arguments(arch_arg, language: 'cuda')
  if get_option('werror')
    add_project_arguments('-Werror=all-warnings', language: 'cuda')
  endif
endif

fs = import('fs')
if get_option('python')
  subdir('python')
  subdir_done()
endif
subdir('packaging')
subdir('lib')

# `meson install` builds the default targets, so none of these is one.
subdir('examples')
subdir('tests')
if has_cuda
  subdir('bench')
endif
