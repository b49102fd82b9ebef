profkit_require(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE libcmocka-dev)
find_program(PYTEST NAMES pytest-3 pytest)
if(NOT PYTEST)
  message(FATAL_ERROR "pytest was not found. On Debian and Ubuntu, install the package python3-pytest.")
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(pk_test_support STATIC ${support_sources})
target_include_directories(pk_test_support PUBLIC .)
target_compile_definitions(pk_test_support PUBLIC PK_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(pk_test_support PUBLIC pk_core dep::cmocka)
profkit_warnings(pk_test_support)
profkit_sanitize(pk_test_support)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${name} PRIVATE pk_test_support)
  profkit_warnings(${name})
  profkit_sanitize(${name})
  profkit_cmocka_test(unit/${name} ${name})
endforeach()

# test_import_faults stands between profkit and the functions of support/faults.c, and resolves small binaries.
foreach(name malloc calloc realloc reallocarray strdup realpath pk_arena_alloc pk_arena_copy pk_index_add pk_map_set
             pk_map_set_digest mkostemp pwrite)
  target_link_options(test_import_faults PRIVATE "LINKER:--wrap=${name}")
endforeach()
function(profkit_mill name)
  add_executable(${name} programs/symbols_mill.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_options(${name} PRIVATE -O2 ${ARGN})
  add_dependencies(test_import_faults ${name})
endfunction()
profkit_mill(mill-dwarf4 -gdwarf-4)
profkit_mill(mill-split -gdwarf-5 -gsplit-dwarf)
profkit_mill(mill-bare -g0 -Dfill_sacks=_ZN4mill4fillEv)
profkit_mill(mill-linked -gdwarf-5)
add_custom_command(TARGET mill-linked POST_BUILD VERBATIM
  COMMAND "${CMAKE_OBJCOPY}" --only-keep-debug --compress-debug-sections mill-linked mill-linked.debug
  COMMAND "${CMAKE_OBJCOPY}" --strip-all --add-gnu-debuglink=mill-linked.debug mill-linked)
target_compile_definitions(test_import_faults PRIVATE PK_BINARIES="${CMAKE_CURRENT_BINARY_DIR}")

# No sanitizer sees the sampler inside its host or a script inside a browser, which is what these suites test.
set(beyond_sanitizers "record_(allocators|hard_hosts|host)|python_(builds|time)|your_language|flame_browser|report_(page|names|views|words)")
# These spend their time in other programs or on huge inputs, and start only the threads that other suites start too.
set(no_further_threads "attach|outside|python_.*|jit|go_names|frame_names|compare.*|guides|ci_guide|browse")
string(APPEND no_further_threads "|report_figures|hostile")
# These hold real samples to margins, which a busy machine makes them miss now and then. A test that misses gets one more
# try. A crash, a hang or a sanitizer's report gets none.
set(sampled "record|record_(census|figures|host|waiting)|resident|attach|outside|python_.*|jit|frame_names|perf_data")
string(APPEND sampled "|compare.*|your_language|guides|ci_guide|report_(figures|views)")
set(second_try --reruns=1 "--only-rerun=(?s)^(?!.*(exit -?[0-9]|Sanitizer|Timeout))")

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source IN LISTS e2e_tests)
  cmake_path(GET source STEM name)
  if((PROFKIT_SANITIZE AND name MATCHES "^test_(${beyond_sanitizers})$")
     OR (PROFKIT_SANITIZE STREQUAL "thread" AND name MATCHES "^test_(${no_further_threads})$"))
    continue()
  endif()
  set(options)
  if(name MATCHES "^test_(${sampled})$")
    set(options ${second_try})
  endif()
  add_test(NAME e2e/${name} COMMAND "${PYTEST}" ${options} "${source}")
  set_tests_properties(e2e/${name} PROPERTIES ENVIRONMENT
    "PROFKIT_BUILD=${PROJECT_BINARY_DIR};PROFKIT_SANITIZE=${PROFKIT_SANITIZE};PYTHONDONTWRITEBYTECODE=1")
endforeach()

add_subdirectory(fuzz)
