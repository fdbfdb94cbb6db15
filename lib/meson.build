# The implementation with every pair, in one share for each operation of ops.def. The shared
# library, the tests and the benchmark all link these.
shares = {'context': []}
table = fs.read('../ops.def')
header = fs.read('../segops.h')
without_arithmetic = ['copy', 'offsets', 'prefix', 'select', 'group', 'compact', 'top', 'bottom',
                      'sort', 'quantile']
foreach line : table.split('\n')
  if line.startswith('#define SEGOPS_IMPL_OP_')
    op = line.split('SEGOPS_IMPL_OP_')[1].split('(')[0]
    shares += {op: ['-DSHARE=' + op]}

    # The compiler would report these from deep inside a macro, or not at all.
    columns = line.split('(')[2].split(',')
    assert(f'X(with, @op@)' in table, f'@op@ has a row in ops.def: add it to SEGOPS_IMPL_OPS there')
    if columns[0] not in without_arithmetic
      file = 'impl/math/families/@0@.h'.format(columns[1].strip())
      arithmetic = fs.read('..' / file)
      assert(f'_LIFT(@op@)' in arithmetic or f'_APPLY(@op@)' in arithmetic,
             f'@op@ has no arithmetic: write it in @file@')
    endif
    assert(f'#define segops_@op@(' in header,
           f'@op@ has no generic name in C: define segops_@op@ in segops.h')
  endif
endforeach

cpu_library = []
gpu_library = []
foreach name, args : shares
  cpu_library += static_library('cpu_' + name, 'share.c', c_args: args, dependencies: segops_dep,
                                build_by_default: false)
  if has_cuda
    gpu_library += static_library('gpu_' + name, 'share.cu', cuda_args: args,
                                  dependencies: [segops_dep, cuda_dep], build_by_default: false)
  endif
endforeach

if get_option('shared')
  libsegops = shared_library(
    'segops',
    link_whole: has_cuda ? gpu_library : cpu_library,
    dependencies: has_cuda ? [math_dep, cuda_dep] : math_dep,
    link_language: has_cuda ? 'cpp' : 'c',
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    version: meson.project_version(),
    soversion: 0, # no release breaks the binary interface
    install: true,
  )
endif
