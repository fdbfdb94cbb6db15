only_checked = get_option('gpu_pairs') == 'checked'
gpu_pair_args = get_option('gpu_pairs') in ['sample', 'checked'] ? ['-DSAMPLE_PAIRS'] : []
if has_cuda and gpu_pair_args != []
  gpu_library = [static_library('gpu_sample', '../lib/share.cu',
                                cuda_args: ['-include', meson.current_source_dir() / 'shim/pairs.h']
                                           + (only_checked ? ['--fdevice-syntax-only'] : []),
                                dependencies: [segops_dep, cuda_dep], build_by_default: false)]
endif

# The long tests have `priority: 1`, so that none runs alone at the end.
python = find_program('python3')
foreach name : ['graph_attention', 'molecule_stats', 'pagerank']
  script = [files('test_' + name + '.py'), examples[name]]
  test(name, python, args: ['-B', script, 'Reading'], suite: 'examples', timeout: 120)
  test(name + ' on real data', python, args: ['-B', script, 'RealData'], suite: 'examples')
endforeach
foreach name : ['cg', 'fire', 'page_scores', 'pair_forces', 'thermostat', 'warp_layernorm']
  if name in examples
    test(name, examples[name], suite: 'examples')
  else
    test(name, find_program('sh'), args: ['-c', 'exit 77'], suite: 'examples')
  endif
endforeach

# On one machine, through shared memory and the loopback interface, as any user.
mpiexec = find_program('mpiexec', required: get_option('mpi'))
open_mpi = {
  'OMPI_ALLOW_RUN_AS_ROOT': '1',
  'OMPI_ALLOW_RUN_AS_ROOT_CONFIRM': '1',
  'OMPI_MCA_btl': 'self,vader',
  'OMPI_MCA_btl_vader_single_copy_mechanism': 'none',
  'OMPI_MCA_oob_tcp_if_include': 'lo',
  'OMPI_MCA_plm_rsh_agent': 'false',
  'OMPI_MCA_pml': 'ob1',
  'OMPI_MCA_rmaps_base_oversubscribe': '1',
}
foreach ranks : ['1', '2', '3']
  name = f'sharded at @ranks@ ranks'
  if 'sharded' in examples and mpiexec.found()
    test(name, mpiexec, args: ['-n', ranks, examples['sharded']], env: open_mpi, suite: 'examples',
         timeout: 120)
  else
    test(name, find_program('sh'), args: ['-c', 'exit 77'], suite: 'examples')
  endif
endforeach

ways = ['Copy', 'CopyNvcc', 'Single', 'SingleNvcc', 'PkgConfig', 'MesonGit', 'MesonArchive',
        'FetchContent', 'FindPackage', 'Shared', 'Pip', 'Examples.test_cc', 'Examples.test_mpicc',
        'Examples.test_nvcc']
foreach way : ways
  test(way, python, args: ['-B', files('test_install.py'), way], suite: 'install', timeout: 600)
endforeach

# The same programs in each language, linked to an implementation that was compiled as C.
foreach language, suffix : {'c': 'c', 'cpp': 'cpp', 'cuda': 'cu'}
  if language == 'c' or get_variable('has_' + language)
    foreach name, title : {'calls': 'calls', 'released': 'released names'}
      source = configure_file(input: f'compile/@name@.c', output: f'@name@.@suffix@', copy: true)
      program = executable(f'@name@_@suffix@', source, link_with: cpu_library,
                           dependencies: [segops_dep, math_dep], build_by_default: false)
      test(f'@title@ from @language@', program, suite: 'compile')
    endforeach
    compiler = meson.get_compiler(language).cmd_array()
    test('mistakes in ' + language, python, suite: 'compile', timeout: 240,
         args: [files('test_compile.py'), language.replace('p', '+'), compiler])
  endif
endforeach

foreach name : ['Host', 'Names', 'Nvcc', 'NvccOnGpu']
  test('guest ' + name, python, args: ['-B', files('test_guest.py'), name], suite: 'compile',
       timeout: 600, priority: 1)
endforeach
foreach topic, names : {'extend': ['Host', 'Gpu'], 'only_with': ['Host', 'Nvcc', 'Gpu']}
  foreach name : names
    test(f'@topic@ @name@', python, args: ['-B', files(f'test_@topic@.py'), name], suite: 'compile',
         timeout: 600, priority: 1)
  endforeach
endforeach
foreach name : ['Host', 'Nvcc', 'OldNvcc']
  test('toolchain ' + name, python, args: ['-B', files('test_toolchain.py'), name],
       suite: 'compile', timeout: 240)
endforeach
test('released options and commands', python, suite: 'compile',
     args: ['-B', files('test_release.py'), meson.project_build_root()])
test('docs', python, args: ['-B', files('test_docs.py')], suite: 'docs', timeout: 120)
test('gradients', python, args: ['-B', files('test_gradients.py')], suite: 'docs', timeout: 120)

cmocka_dir = get_option('cmocka_dir')
if cmocka_dir == ''
  cmocka_dep = dependency('cmocka', required: false)
  if not cmocka_dep.found()
    cmocka_dep = meson.get_compiler('c').find_library('cmocka', required: get_option('tests'))
  endif
else
  cmocka_dep = declare_dependency(
    compile_args: ['-isystem', cmocka_dir],
    dependencies: meson.get_compiler('c').find_library('cmocka', dirs: cmocka_dir),
  )
endif
if not cmocka_dep.found()
  test('cmocka is missing', find_program('sh'), args: ['-c', 'exit 77'])
  subdir_done()
endif

suite_sources = files(
  'main.c',
  'support/buffer.c',
  'support/damage.c',
  'support/medley.c',
  'support/numbers.c',
  'support/pairs.c',
  'support/placing.c',
  'support/reference.c',
  'support/scopes.c',
  'support/shapes.c',
  'support/stirring.c',
  'support/trial.c',
  'support/wide.c',
  'test_broken.c',
  'test_cases.c',
  'test_compact.c',
  'test_conversions.c',
  'test_custom.c',
  'test_direct.c',
  'test_element_dot.c',
  'test_group.c',
  'test_half.c',
  'test_invariant.c',
  'test_large.c',
  'test_maps.c',
  'test_order.c',
  'test_padded.c',
  'test_programs.c',
  'test_reductions.c',
  'test_refusals.c',
  'test_routes.c',
  'test_rows.c',
  'test_scans.c',
  'test_scopes.c',
  'test_stress.c',
  'test_unsorted.c',
  'test_user_scans.c',
)
suite_deps = [segops_dep, cmocka_dep, math_dep, dependency('threads')]
sanitize = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']

targets = {
  'cpu': executable('suite_cpu', suite_sources, 'test_runtime_cpu.c', 'custom/operations.c',
                    'custom/programs.c', 'custom/scans.c',
                    link_with: cpu_library, dependencies: suite_deps, build_by_default: false),
}
if has_cpp and meson.get_compiler('cpp').has_multi_link_arguments(sanitize)
  shim_args = sanitize + ['-Og', '-g1', '-fno-strict-aliasing', '-fno-exceptions']
  # Ninja starts on libraries first. The scheduler takes a third of a test's time unless optimised.
  shim_library = []
  foreach name, part : {
    'first': ['library', shim_args],
    'second': ['library', shim_args + '-DSECOND_HALF'],
    'threads': ['threads', ['-fsanitize=address', '-g1', '-fno-strict-aliasing']],
  }
    shim_library += static_library('shim_' + name, 'shim' / part[0] + '.cpp', cpp_args: part[1],
                                   include_directories: 'shim', dependencies: segops_dep,
                                   pic: false, build_by_default: false)
  endforeach
  targets += {
    'shim': executable(
      'suite_shim',
      suite_sources,
      files('shim/operations.cpp', 'shim/programs.cpp', 'shim/reducers.cpp', 'shim/runtime.cpp',
            'shim/scans.cpp', 'test_runtime_shim.c'),
      include_directories: 'shim',
      c_args: ['-DTARGET_SHIM', '-DSAMPLE_PAIRS'],
      cpp_args: shim_args,
      link_with: shim_library,
      link_args: sanitize,
      dependencies: suite_deps,
      build_by_default: false,
    ),
  }
endif
if has_cuda
  debug_reducers = static_library('debug_reducers', 'test_reducers.cu', dependencies: suite_deps,
                                  cuda_args: '-DREDUCER_TESTS=debug_reducer_tests', build_by_default: false,
                                  override_options: ['optimization=0', 'debug=true']) # -G
  suite_gpu = executable('suite_gpu', suite_sources, 'test_runtime_gpu.cu', 'test_reducers.cu',
                         'test_programs_gpu.cu', 'test_stress_gpu.cu', 'custom/operations.cu',
                         'custom/programs.cu', 'custom/scans.cu',
                         c_args: gpu_pair_args + '-DTARGET_GPU',
                         link_with: gpu_library + debug_reducers,
                         dependencies: suite_deps + cuda_dep, build_by_default: false)
  # It takes longer to build than all else together.
  if wants_kernels
    targets += {'gpu': suite_gpu}
  endif
endif

groups = ['reductions', 'maps', 'conversions', 'cases', 'broken', 'refusals', 'half', 'large',
          'runtime', 'scopes', 'scans', 'rows', 'direct', 'invariant', 'custom', 'programs',
          'unsorted', 'element_dot', 'group', 'stress', 'order', 'compact', 'padded', 'user_scans']
kernel_groups = ['reducers', 'routes']
foreach target, more : {'cpu': [], 'shim': kernel_groups, 'gpu': kernel_groups + 'debug_reducers'}
  foreach group : groups + more
    if target in targets and not (target == 'gpu' and only_checked)
      # MALLOC_PERTURB_ would make calloc fill gigabytes, and the GPU's stress tests compare times.
      test(group, targets[target], args: group, suite: target, timeout: 600, priority: 1,
           env: [target, group] == ['cpu', 'large'] ? {'MALLOC_PERTURB_': '0'} : {},
           is_parallel: [target, group] != ['gpu', 'stress'])
    else
      test(group, find_program('sh'), args: ['-c', 'exit 77'], suite: target,
           depends: targets.get(target, []))
    endif
  endforeach
endforeach
