set(CMAKE_CXX_STANDARD 20)

# The headers with this file in front of them stand for another release.
file(GENERATE OUTPUT other_release/activo/version.hpp CONTENT
     "#pragma once\n#define ACTIVO_VERSION_MAJOR 0\n#define ACTIVO_VERSION_MINOR 999\n#define ACTIVO_VERSION_PATCH 0\n")
foreach(plugin same_release other_release)
  add_library(${plugin} MODULE plugin.cpp)
  target_link_libraries(${plugin} PRIVATE activo::activo)
  target_compile_options(${plugin} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
endforeach()
target_include_directories(other_release BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/other_release)

add_library(visitor MODULE visitor.cpp)
target_link_libraries(visitor PRIVATE activo::activo)
target_compile_options(visitor PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
set_target_properties(visitor PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden
                                         VISIBILITY_INLINES_HIDDEN ON)

add_library(plugin_host OBJECT host_test.cpp)
target_include_directories(plugin_host PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plugin_host PRIVATE activo::activo Catch2::Catch2WithMain)
target_compile_definitions(plugin_host PRIVATE CATCH_CONFIG_FAST_COMPILE
                           SAME_RELEASE="$<TARGET_FILE:same_release>"
                           OTHER_RELEASE="$<TARGET_FILE:other_release>"
                           VISITOR="$<TARGET_FILE:visitor>")

foreach(host exporting_host bare_host)
  add_executable(${host} $<TARGET_OBJECTS:plugin_host>)
  target_link_libraries(${host} PRIVATE Catch2::Catch2WithMain Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(${host} same_release other_release visitor)
endforeach()
target_link_libraries(exporting_host PRIVATE activo::activo)
catch_discover_tests(exporting_host PROPERTIES TIMEOUT ${time_limit})
catch_discover_tests(bare_host TEST_SPEC "~[exports]" TEST_PREFIX "with no link flag, "
                     PROPERTIES TIMEOUT ${time_limit})
