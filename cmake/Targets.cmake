# Warnings for every target of the project.
function(profkit_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla
                                           $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
  if(PROFKIT_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# The preset's sanitizers. Code that is preloaded into other programs cannot take them.
function(profkit_sanitize target)
  if(PROFKIT_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -fsanitize=${PROFKIT_SANITIZE} -fno-sanitize-recover=all
                                             -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${PROFKIT_SANITIZE})
  endif()
endfunction()

# cmocka counts a skipped test as passed. Here none may skip.
function(profkit_cmocka_test name target)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[ +SKIPPED +\\]")
endfunction()
