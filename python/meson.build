# The PyTorch package, as pyproject.toml builds it. It links no part of PyTorch.
py = import('python').find_installation(pure: false)

# One share for each row of pairs.def, so that they compile in parallel.
shares = {'context': []}
foreach line : fs.read('native/pairs.def').split('\n')
  if line.startswith('#define SHARE_')
    op = line.split('SHARE_')[1].split('(')[0]
    shares += {op: ['-DSHARE=' + op]}
  endif
endforeach
libraries = []
foreach name, args : shares
  libraries += static_library(
    name,
    has_cuda ? 'native/share.cu' : 'native/share.c',
    c_args: args,
    cuda_args: args + ['-Xfatbin', '-compress-all'],
    dependencies: segops_dep,
  )
endforeach

py.extension_module(
  '_native',
  'native/module.c',
  has_cuda ? 'native/contexts.c' : 'native/no_contexts.c',
  link_with: libraries,
  link_language: has_cuda ? 'cpp' : 'c',
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [segops_dep] + (has_cuda ? [cuda_dep] : []),
  limited_api: '3.11',
  subdir: 'segops',
  install: true,
)
install_subdir('segops', install_dir: py.get_install_dir(), exclude_directories: '__pycache__')
