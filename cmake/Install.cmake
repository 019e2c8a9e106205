# The installed package. Each library is exported by itself, so a host needs only what that one links.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/drover)

foreach(library drover drover_batch drover_tbb)
  if(TARGET ${library})
    install(TARGETS ${library} EXPORT ${library}-targets)
    install(EXPORT ${library}-targets NAMESPACE drover:: DESTINATION ${package_dir})
  endif()
endforeach()
if(TARGET drover_command)
  install(TARGETS drover_command)
  install(FILES share/completion/drover.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          RENAME drover)
  install(FILES share/completion/_drover DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES share/completion/drover.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
  install(FILES README.md CHANGELOG.md TYPE DOC)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(drover_command PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
    set_target_properties(drover_batch PROPERTIES INSTALL_RPATH $ORIGIN)
  endif()
  install(FILES share/workload.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/drover)
endif()
install(DIRECTORY include/drover TYPE INCLUDE)

write_basic_package_version_file(droverConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/droverConfig.cmake cmake/BatchDependencies.cmake
              ${PROJECT_BINARY_DIR}/droverConfigVersion.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Drover project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Only a host that links drover::batch or drover::tbb needs these.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
      "pkg-config, libfmt-dev, libhwloc-dev, libsqlite3-dev, libtbb-dev, libyaml-dev, zlib1g-dev")
  include(CPack)
endif()
