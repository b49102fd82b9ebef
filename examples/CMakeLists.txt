enable_language(CXX)

function(example name library)
  add_executable(example-${name} ${ARGN})
  set_target_properties(example-${name} PROPERTIES OUTPUT_NAME ${name}
                                                   RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(example-${name} PRIVATE ${library})
  profkit_warnings(example-${name})
  profkit_sanitize(example-${name})
endfunction()

example(interpreter profkit_shared interpreter/heap.c interpreter/main.c interpreter/vm.c)
example(arena profkit_static arena.c)
example(scope profkit_shared scope.cpp)
