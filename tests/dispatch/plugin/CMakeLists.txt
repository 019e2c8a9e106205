enable_language(C)

add_library(allocator_plugin SHARED plugin.cpp)
drover_configure_target(allocator_plugin)
target_link_libraries(allocator_plugin PRIVATE drover)

configure_file(host.c host.cpp COPYONLY)
add_executable(c_host host.c)
add_executable(cpp_host ${CMAKE_CURRENT_BINARY_DIR}/host.cpp)
add_executable(dlopen_host host.c)
add_dependencies(dlopen_host allocator_plugin)
foreach(host c_host cpp_host dlopen_host)
  target_link_libraries(${host} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${host} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endforeach()

foreach(host c_host cpp_host)
  # The hosts look the plug-in's functions up by name, so the linker would see no need for it.
  target_link_options(${host} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${host} PRIVATE allocator_plugin)
  add_test(NAME plugin_keeps_allocator_of_${host} COMMAND ${host})
endforeach()
add_test(NAME plugin_keeps_allocator_of_dlopen_host COMMAND dlopen_host $<TARGET_FILE:allocator_plugin>)
