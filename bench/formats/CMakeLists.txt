find_package(nlohmann_json REQUIRED)

drover_add_benchmark(formats SOURCES azure_tasks.cpp LIBRARIES drover::batch fmt::fmt nlohmann_json::nlohmann_json)
