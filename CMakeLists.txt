cmake_minimum_required(VERSION 3.21)
project(profkit VERSION 0.1.0 DESCRIPTION "Offline profile analysis and visualization" LANGUAGES C)

option(PROFKIT_TESTS "Build the tests and the examples" OFF)
option(PROFKIT_WERROR "Treat warnings as errors" OFF)
set(PROFKIT_SANITIZE "" CACHE STRING "Value for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

# Everything but the command line, the recorder and the sampler, as one library that the tests link too.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/base/*.c src/model/*.c src/unwind/*.c src/ingest/*.c
     src/symbol/*.c src/db/*.c src/report/*.c src/render/*.c)

# A file src/LAYER/assets/NAME.EXT, or one of the store's migrations, becomes the string `pk_asset_NAME_EXT`.
file(GLOB assets CONFIGURE_DEPENDS src/*/assets/*.* src/db/migrations/*.sql)
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  string(MAKE_C_IDENTIFIER "pk_asset_${name}" symbol)
  set(source "${PROJECT_BINARY_DIR}/assets/${symbol}.c")
  add_custom_command(OUTPUT "${source}" DEPENDS "${asset}" cmake/Embed.cmake VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${asset}" "-DOUTPUT=${source}" "-DNAME=${symbol}"
            -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
  list(APPEND core_sources "${source}")
endforeach()

add_library(pk_core STATIC ${core_sources})
target_include_directories(pk_core PUBLIC src include)
target_compile_definitions(pk_core PUBLIC PK_VERSION="${PROJECT_VERSION}")
target_link_libraries(pk_core PUBLIC dep::sqlite dep::zlib dep::libdeflate dep::zstd dep::xxhash dep::cairo dep::yajl
                                     dep::libdwarf dep::libelf dep::libiberty dep::lzma Threads::Threads m)
profkit_warnings(pk_core)
profkit_sanitize(pk_core)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c src/interpreter/*.c src/record/*.c src/tui/*.c)
add_executable(profkit ${cli_sources})
target_link_libraries(profkit PRIVATE pk_core dep::ncurses dep::terminfo)
profkit_warnings(profkit)
profkit_sanitize(profkit)

if(PROFKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(src/sampler)
if(PROFKIT_TESTS)
  add_subdirectory(examples)
endif()

include(cmake/Install.cmake)

add_custom_target(format COMMAND "${PROJECT_SOURCE_DIR}/scripts/format" USES_TERMINAL)
add_custom_target(format-check COMMAND "${PROJECT_SOURCE_DIR}/scripts/format" --check USES_TERMINAL)
add_custom_target(lint COMMAND "${PROJECT_SOURCE_DIR}/scripts/lint" USES_TERMINAL)
