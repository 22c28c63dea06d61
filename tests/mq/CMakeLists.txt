activo_test_program(mq_tests memory_test.cpp)
if(NOT TARGET activo::sqlite OR NOT TARGET activo::postgres OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "activo: leaving out the databases' tests; they need Linux, SQLite and libpq")
  return()
endif()

add_executable(mq_worker worker.cpp)
target_link_libraries(mq_worker PRIVATE activo::sqlite activo::postgres)
if(ACTIVO_SANITIZE)
  add_compile_definitions(ACTIVO_SANITIZED)
endif()

target_sources(mq_tests PRIVATE sqlite_test.cpp)
target_link_libraries(mq_tests PRIVATE activo::sqlite activo::postgres)
target_compile_definitions(mq_tests PRIVATE ACTIVO_MQ_WORKER="$<TARGET_FILE:mq_worker>")
add_dependencies(mq_tests mq_worker)

if(postgres_bin)
  target_sources(mq_tests PRIVATE postgres_test.cpp)
  target_compile_definitions(mq_tests PRIVATE ACTIVO_POSTGRES_BIN="${postgres_bin}")
else()
  file(APPEND ${skipped} "Skipped: the \"postgres:\" tests, which need a PostgreSQL server. "
                         "./run test --all installs it.\n")
endif()

if(TARGET activo-jobs)
  target_sources(mq_tests PRIVATE jobs_test.cpp)
  target_link_libraries(mq_tests PRIVATE upload)
  target_compile_definitions(mq_tests PRIVATE ACTIVO_JOBS="$<TARGET_FILE:activo-jobs>"
                                              ACTIVO_UPLOAD="$<TARGET_FILE:activo-upload>")
  add_dependencies(mq_tests activo-jobs)
endif()
