# Each example is one file. nvcc gives a C file both back ends, but Meson goes by the suffix.
examples = {}
foreach name : ['fire', 'graph_attention', 'molecule_stats', 'page_scores', 'pagerank',
                'thermostat']
  if has_cuda
    source = configure_file(input: name + '.c', output: name + '.cu', copy: true)
    deps = [segops_dep, cuda_dep]
  else
    source = name + '.c'
    deps = [segops_dep, math_dep]
  endif
  examples += {name: executable(name, source, dependencies: deps)}
endforeach
if has_cuda
  examples += {'warp_layernorm': executable('warp_layernorm', 'warp_layernorm.cu', dependencies: deps)}
endif
