include(${PROJECT_SOURCE_DIR}/cmake/LayeredDispatcher.cmake)
drover_add_layered_dispatcher(counting_dispatcher LAYER ${CMAKE_CURRENT_SOURCE_DIR}/layer)
drover_add_benchmark(sharing SOURCES sharing.cpp LIBRARIES counting_dispatcher)
