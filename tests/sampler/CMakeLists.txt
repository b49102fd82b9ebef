# Tests that link the sampler.
function(sampler_test name library)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${name} PRIVATE ${library} pk_test_support)
  profkit_warnings(${name})
  profkit_sanitize(${name})
  profkit_cmocka_test(sampler/${name} ${name})
endfunction()

sampler_test(test_api profkit_shared)
sampler_test(test_api_threads profkit_static)

# These reach inside the library, so they are built from its sources.
function(inner_test name)
  sampler_test(${name} "")
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/src/sampler/")
  target_sources(${name} PRIVATE ${ARGN})
  target_compile_definitions(${name} PRIVATE PK_STATIC_LIBRARY)
  target_compile_options(${name} PRIVATE -O2)
endfunction()

inner_test(test_clock clock.c)
inner_test(test_stream os.c file/absence.c file/file.c file/stream.c)
inner_test(test_unwinder os.c stacks/modules.c stacks/unwinder.c)
inner_test(test_trails os.c stacks/modules.c stacks/trails.c stacks/unwinder.c)
