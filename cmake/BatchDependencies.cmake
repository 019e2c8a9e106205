# The libraries that drover::batch links. The build and the installed package both read this file.
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED QUIET IMPORTED_TARGET hwloc)
pkg_check_modules(libyaml REQUIRED QUIET IMPORTED_TARGET yaml-0.1)
