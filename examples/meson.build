# Each example is one C file. nvcc gives it both back ends, but Meson goes by the file's suffix.
examples = {}
foreach name : ['molecule_stats', 'thermostat']
  if has_cuda
    source = configure_file(input: name + '.c', output: name + '.cu', copy: true)
    deps = [segops_dep, cuda_dep]
  else
    source = name + '.c'
    deps = [segops_dep, math_dep]
  endif
  examples += {name: executable(name, source, dependencies: deps)}
endforeach
