executable(
  'bench',
  table_sources,
  files(
    'device.cu',
    'main.cu',
    'map_baselines.cu',
    'real_lengths.c',
    'report.cu',
    'sum_baselines.cu',
    'workload.cu',
  ),
  link_with: gpu_library,
  dependencies: [segops_dep, cuda_dep, math_dep],
)
