include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/activo-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/activo-brokers.cmake")
