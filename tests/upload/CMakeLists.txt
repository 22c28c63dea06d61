activo_test_program(upload_tests folder_test.cpp)
target_link_libraries(upload_tests PRIVATE upload util)
target_compile_definitions(upload_tests PRIVATE ACTIVO_UPLOAD="$<TARGET_FILE:activo-upload>")
add_dependencies(upload_tests activo-upload)
