target_sources(drover_batch PRIVATE units.cpp)
target_link_libraries(drover_batch PRIVATE PkgConfig::libyaml simdjson::simdjson ZLIB::ZLIB)
