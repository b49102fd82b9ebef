# What `cmake --install` and CPack's .deb hold, beside the libraries that src/sampler installs.
include(CMakePackageConfigHelpers)

install(TARGETS profkit)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

function(profkit_install_generated kind name destination)
  set(file "${PROJECT_BINARY_DIR}/generated/${name}")
  add_custom_command(OUTPUT "${file}" DEPENDS profkit VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/generated"
    COMMAND profkit generate ${kind} > "${file}")
  add_custom_target(generate-${kind} ALL DEPENDS "${file}")
  install(FILES "${file}" DESTINATION "${destination}")
endfunction()
profkit_install_generated(man profkit.1 "${CMAKE_INSTALL_MANDIR}/man1")
profkit_install_generated(bash profkit "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
profkit_install_generated(zsh _profkit "${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions")
profkit_install_generated(fish profkit.fish "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/profkit")
install(EXPORT profkitTargets NAMESPACE profkit:: FILE profkitConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/profkitConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/profkitConfigVersion.cmake" DESTINATION "${package_dir}")

# Relative to the file itself, so that it holds under whatever prefix is chosen at installation.
file(RELATIVE_PATH includedir "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(WRITE "${PROJECT_BINARY_DIR}/profkit.pc" "libdir=\${pcfiledir}/..
includedir=\${libdir}/${includedir}

Name: profkit
Description: Profiling hooks for language runtimes and allocators
Version: ${PROJECT_VERSION}
Cflags: -I\${includedir}
Libs: -L\${libdir} -lprofkit
Libs.private: -pthread
")
install(FILES "${PROJECT_BINARY_DIR}/profkit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The profkit maintainers")
set(CPACK_PACKAGE_DESCRIPTION "Imports or records CPU and heap profiles, and shows them as tables, flame graphs,
charts and diffs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fonts-dejavu-core)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, libdebuginfod1")
include(CPack)
