# The code that runs inside the profiled program. It needs only libc and a private copy of libgcc's unwinder.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(_dl_find_object dlfcn.h HAVE_DL_FIND_OBJECT)
if(NOT HAVE_DL_FIND_OBJECT)
  message(FATAL_ERROR "The sampler needs glibc 2.35 or later, for _dl_find_object.")
endif()

file(GLOB core CONFIGURE_DEPENDS *.c ticks/*.c stacks/*.c file/*.c ../unwind/*.c ../interpreter/*.c)
list(APPEND core api/consumers.c heap/addresses.c heap/live.c heap/pools.c)
file(GLOB engine CONFIGURE_DEPENDS api/control.c api/engine.c heap/*.c)
list(FILTER engine EXCLUDE REGEX "/heap/(addresses|live|pools)\\.c$")
file(GLOB_RECURSE wrappers CONFIGURE_DEPENDS preload/*.c)

# Optimized in every preset: the wrappers' frames and costs should be the same in a test as in use.
function(sampler_target target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${target} PRIVATE -O2 -fno-plt -fasynchronous-unwind-tables)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  profkit_warnings(${target})
endfunction()

# Symbols are bound at load, ahead of any signal, and the library stays loaded since its handler does.
function(sampler_library target name map)
  sampler_target(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 0
                                             LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${map}")
  target_link_options(${target} PRIVATE -static-libgcc LINKER:-z,now,-z,nodelete,-Bsymbolic-functions
                                        "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map}")
endfunction()

add_library(profkit_shared SHARED ${core} ${engine} api/api.c)
sampler_library(profkit_shared profkit profkit.map)
set_target_properties(profkit_shared PROPERTIES EXPORT_NAME profkit)

# The archive holds one object whose internal names are local, so that they cannot clash with a program's.
add_library(pk_static_objects OBJECT ${core} ${engine} api/api.c)
sampler_target(pk_static_objects)
profkit_sanitize(pk_static_objects)
target_compile_definitions(pk_static_objects PRIVATE PK_STATIC_LIBRARY)
target_compile_options(pk_static_objects PRIVATE -fno-lto)
add_custom_command(OUTPUT profkit.o DEPENDS pk_static_objects $<TARGET_OBJECTS:pk_static_objects>
  COMMAND "${CMAKE_LINKER}" -r -o profkit.o $<TARGET_OBJECTS:pk_static_objects>
  COMMAND "${CMAKE_OBJCOPY}" --localize-hidden profkit.o COMMAND_EXPAND_LISTS VERBATIM)
add_library(profkit_static STATIC "${CMAKE_CURRENT_BINARY_DIR}/profkit.o")
set_target_properties(profkit_static PROPERTIES OUTPUT_NAME profkit EXPORT_NAME static LINKER_LANGUAGE C)

foreach(target profkit_shared profkit_static)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                 "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  profkit_sanitize(${target})
endforeach()

add_library(pk_sampler_core OBJECT ${core})
sampler_target(pk_sampler_core)

add_library(profkit_gperftools SHARED gperftools/automatic.c gperftools/profiler.c $<TARGET_OBJECTS:pk_sampler_core>)
sampler_library(profkit_gperftools profkit-gperftools gperftools/gperftools.map)

# Optimized across files where the compiler can, for exact mode, whose every event passes through five of them.
add_library(profkit_preload SHARED ${core} ${engine} ${wrappers})
sampler_library(profkit_preload profkit-preload preload/preload.map)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(profkit_preload PRIVATE -flto=auto)
  target_link_options(profkit_preload PRIVATE -flto=auto)
endif()

file(GLOB attach CONFIGURE_DEPENDS attach/*.c)
add_library(profkit_attach SHARED $<TARGET_OBJECTS:pk_sampler_core> ${engine} ${attach} preload/free_lists.c
                                  preload/objects.c preload/python.c preload/rebind.c)
sampler_library(profkit_attach profkit-attach attach/attach.map)

# `record` creates the file with the sampler's own code, and is no use without the library.
target_sources(profkit PRIVATE file/absence.c file/file.c file/stream.c file/wait.c os.c)
target_compile_definitions(profkit PRIVATE PK_INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}"
                                           PK_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
add_dependencies(profkit profkit_attach profkit_preload)

install(TARGETS profkit_shared profkit_static EXPORT profkitTargets)
install(TARGETS profkit_attach profkit_preload profkit_gperftools)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/profkit" TYPE INCLUDE)

if(PROFKIT_TESTS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/sampler" "${PROJECT_BINARY_DIR}/tests/sampler")
endif()
