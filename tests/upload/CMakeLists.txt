set(tus_folder ${PROJECT_SOURCE_DIR}/tests/tus)
target_sources(system_tests PRIVATE file_systems_test.cpp folder_test.cpp library_test.cpp
                                    relative_test.cpp room_test.cpp tampering_test.cpp
                                    text_files_test.cpp tree_test.cpp)
target_link_libraries(system_tests PRIVATE tool_parts util)
target_compile_definitions(system_tests PRIVATE ACTIVO_UPLOAD="$<TARGET_FILE:activo-upload>"
                                                ACTIVO_TUS_FOLDER="${tus_folder}")

# A sanitizer's runtime must be the first library that is loaded.
if(NOT ACTIVO_SANITIZE)
  add_library(strict_names MODULE strict_names.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_STRICT_NAMES="$<TARGET_FILE:strict_names>")
endif()

find_program(node node)
if(node AND EXISTS ${tus_folder}/node_modules)
  target_sources(system_tests PRIVATE tus_batch_test.cpp tus_credentials_test.cpp
                                      tus_library_test.cpp tus_mapping_test.cpp
                                      tus_network_test.cpp tus_outage_test.cpp
                                      tus_remember_test.cpp tus_small_files_test.cpp tus_test.cpp
                                      tus_verdict_test.cpp)
  set(has_tus_server TRUE PARENT_SCOPE)
else()
  file(APPEND ${skipped} "Skipped: the \"tus:\" tests, which need the tus server. "
                         "./run test --all installs it.\n")
endif()
