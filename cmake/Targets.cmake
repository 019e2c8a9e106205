# How every target of the project is compiled.

if(DROVER_SANITIZE)
  add_compile_options(-fsanitize=${DROVER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DROVER_SANITIZE})
endif()

function(drover_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF
                                             COMPILE_WARNING_AS_ERROR ${DROVER_WARNINGS_AS_ERRORS})
endfunction()

# A library for hosts. They know drover_NAME as drover::NAME.
function(drover_add_library target)
  string(REGEX REPLACE "^drover_" "" public_name ${target})
  add_library(${target})
  add_library(drover::${public_name} ALIAS ${target})
  drover_configure_target(${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Position-independent, so that a host can link it into a plug-in.
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${public_name} POSITION_INDEPENDENT_CODE ON
                                             VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# drover_add_program(NAME SOURCES file... LIBRARIES target...): an executable in the build's bin folder.
function(drover_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${program_SOURCES})
  drover_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${program_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# For programs only: linking mimalloc replaces the allocator of the whole process, and blinds the sanitizers.
function(drover_use_mimalloc program)
  if(NOT DROVER_SANITIZE)
    find_package(mimalloc REQUIRED)
    target_link_libraries(${program} PRIVATE mimalloc)
  endif()
endfunction()

# For code whose speed does not matter: optimizing it would take longer than running it.
function(drover_skip_optimization target)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# In a unity build, makes one unit of the sources in each set of folders, so that the units compile side by side.
function(drover_group_unity_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(all ${target} SOURCES)
  foreach(folders ${ARGN})
    set(sources ${all})
    list(FILTER sources INCLUDE REGEX "/src/(${folders})/")
    string(MAKE_C_IDENTIFIER ${folders} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
