# Every build compiles the entry point, so that it is checked. Only the build that scripts/fuzz configures links it.
add_library(pk_fuzz_entry OBJECT fuzz.c)
target_link_libraries(pk_fuzz_entry PUBLIC pk_test_support)
profkit_warnings(pk_fuzz_entry)
profkit_sanitize(pk_fuzz_entry)

if(PROFKIT_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(profkit-fuzz)
  target_link_libraries(profkit-fuzz PRIVATE pk_fuzz_entry)
  target_link_options(profkit-fuzz PRIVATE -fsanitize=fuzzer)
endif()
