set(apps ${PROJECT_SOURCE_DIR}/examples/apps)
set(sources fuzz.cpp queues.cpp tools.cpp typed.cpp uploads.cpp ${apps}/queue/output.cpp
            ${apps}/upload/tree_lists.cpp)
# libFuzzer comes with clang. Other builds list the source only for clang-tidy.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT ACTIVO_SANITIZE MATCHES "address")
  add_library(fuzz OBJECT EXCLUDE_FROM_ALL ${sources})
else()
  add_executable(fuzz ${sources})
  target_compile_options(fuzz PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  # The other programs still link, since AddressSanitizer has stand-ins for the fuzzer's hooks.
  target_compile_options(activo_upload PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(tool_parts PRIVATE -fsanitize=fuzzer-no-link)

  # As single inputs, because the fuzzer would add to a folder of them.
  file(GLOB seeds CONFIGURE_DEPENDS seeds/*)
  list(JOIN seeds , seeds)
  # -O0 makes so many edges that the entropic schedule would take most of the time.
  set(fuzz_flags -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict -entropic=0 -len_control=0
                 -max_len=1024 -print_funcs=0 -timeout=60)
  activo_test("fuzz: the parsers keep their promises" fuzz ${fuzz_flags} -seed_inputs=${seeds}
              -seed=1 -runs=1500)
endif()
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz PRIVATE tool_parts)
