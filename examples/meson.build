# Each example is one file, with any reader in formats/. nvcc gives a C file both back ends, but
# Meson goes by the suffix, so it compiles a copy, which finds formats/ by the include path.
names = ['cg', 'fire', 'graph_attention', 'molecule_stats', 'page_scores', 'pagerank',
         'pair_forces', 'thermostat']
mpi_dep = dependency('mpi', language: 'c', required: get_option('mpi'))
if mpi_dep.found()
  names += 'sharded'
endif

examples = {}
foreach name : names
  source = name + '.c'
  deps = name == 'sharded' ? [segops_dep, mpi_dep] : [segops_dep]
  if has_cuda
    source = configure_file(input: source, output: name + '.cu', copy: true)
    deps += cuda_dep
  endif
  examples += {
    name: executable(name, source, include_directories: '.', dependencies: deps,
                     build_by_default: false),
  }
endforeach
if has_cuda
  examples += {
    'warp_layernorm': executable('warp_layernorm', 'warp_layernorm.cu',
                                 dependencies: [segops_dep, cuda_dep], build_by_default: false),
  }
endif
