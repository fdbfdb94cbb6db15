common = static_library(
  'bench_common',
  files('device.cu', 'real_lengths.c', 'report.cu', 'workload.cu', '../tests/support/shapes.c'),
  dependencies: [segops_dep, cuda_dep, math_dep],
  build_by_default: false,
)

# The toolkit's own headers would come before those of cub_dir. Without b_ndebug, Meson turns on
# CUB's assertions, which would slow the baselines.
cub_args = get_option('cub_dir') != '' ? ['-I' + get_option('cub_dir')] : []
cudart_dep = cuda_dep.partial_dependency(link_args: true, links: true)
executable(
  'bench',
  files('expectations.cu', 'main.cu', 'map_baselines.cu', 'scan_baselines.cu', 'sum_baselines.cu',
        '../tests/support/pairs.c'),
  c_args: gpu_pair_args,
  cuda_args: cub_args,
  link_with: [common] + gpu_library,
  dependencies: [segops_dep, cudart_dep, math_dep, dependency('threads')],
  override_options: ['b_ndebug=true'],
  build_by_default: false,
)

cusparse_dep = dependency('cuda', modules: ['cusparse'], required: false)
if cusparse_dep.found()
  order_rivals = static_library('order_rivals', 'studies/order/rivals.cu', cuda_args: cub_args,
                                dependencies: segops_dep, override_options: ['b_ndebug=true'],
                                build_by_default: false)
  executable(
    'studies',
    files(
      'studies/fire.cu',
      'studies/heavy.cu',
      'studies/hooks.cu',
      'studies/host.cu',
      'studies/library.cu',
      'studies/main.cu',
      'studies/order/order.cu',
      'studies/scopes.cu',
      'studies/steps/align.cu',
      'studies/steps/attend.cu',
      'studies/steps/cg.cu',
      'studies/steps/fire2.cu',
      'studies/steps/lbfgs.cu',
      'studies/steps/nose_hoover.cu',
      'studies/steps/steps.cu',
      'studies/sweep/call.cu',
      'studies/sweep/rivals.cu',
      'studies/sweep/small.cu',
      'studies/sweep/sweep.cu',
      'studies/unsorted.cu',
      'studies/warps.cu',
      'studies/whole.cu',
    ),
    link_with: [order_rivals, common],
    override_options: ['b_ndebug=true'],
    dependencies: [segops_dep, cuda_dep, cusparse_dep, math_dep, dependency('threads')],
    build_by_default: false,
  )
endif

shared_library('torch_bridge', 'indexer_bridge.cu', 'torch_bridge.cu',
               dependencies: [segops_dep, cuda_dep], build_by_default: false)
