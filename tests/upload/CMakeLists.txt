set(tus_folder ${PROJECT_SOURCE_DIR}/tests/tus)
find_program(node node)
set(no_server FALSE)
if(NOT node OR NOT EXISTS ${tus_folder}/node_modules)
  set(no_server TRUE)
  file(APPEND ${skipped} "Skipped: the \"tus:\" tests, which need the tus server. "
                         "./run test --all installs it.\n")
endif()

activo_test_program(folder_tests folder_test.cpp)
activo_test_program(tus_tests tus_test.cpp DISABLED ${no_server})
foreach(program folder_tests tus_tests)
  target_link_libraries(${program} PRIVATE upload util)
  target_compile_definitions(${program} PRIVATE ACTIVO_UPLOAD="$<TARGET_FILE:activo-upload>"
                                                ACTIVO_TUS_FOLDER="${tus_folder}")
  add_dependencies(${program} activo-upload)
endforeach()
