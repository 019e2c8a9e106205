# The libraries that drover::batch links. The build and the installed package both read this file,
# with drover_need set to REQUIRED or QUIET.
find_package(fmt ${drover_need})
find_package(ZLIB ${drover_need})
find_package(SQLite3 ${drover_need})
find_package(TBB ${drover_need})
find_package(PkgConfig ${drover_need})
if(PKG_CONFIG_FOUND)
  pkg_check_modules(hwloc ${drover_need} IMPORTED_TARGET hwloc)
  pkg_check_modules(libyaml ${drover_need} IMPORTED_TARGET yaml-0.1)
endif()
set(drover_batch_dependencies fmt::fmt ZLIB::ZLIB SQLite::SQLite3 TBB::tbb PkgConfig::hwloc PkgConfig::libyaml)
