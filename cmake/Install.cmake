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
  install(FILES share/workload.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/drover)
endif()
install(DIRECTORY include/drover TYPE INCLUDE)

write_basic_package_version_file(droverConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/droverConfig.cmake cmake/BatchDependencies.cmake
              ${PROJECT_BINARY_DIR}/droverConfigVersion.cmake
        DESTINATION ${package_dir})
