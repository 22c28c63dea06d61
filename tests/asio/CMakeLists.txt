find_path(asio_include asio.hpp)
find_path(boost_asio_include boost/asio/cancellation_signal.hpp)

# One source gives several programs, so their tests get a prefix.
function(activo_asio_tests name prefix include)
  if(NOT include)
    file(APPEND ${skipped} "Skipped: the \"${prefix}:\" tests, as that library is missing. "
                           "./run test --all installs it.\n")
    return()
  endif()
  set(test_prefix "${prefix}: ")
  activo_test_program(${name} asio_test.cpp)
  target_include_directories(${name} SYSTEM PRIVATE ${include})
  target_link_libraries(${name} PRIVATE ${compiled})
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    target_compile_features(${name} PRIVATE cxx_std_20)
  endif()
endfunction()

activo_asio_tests(asio_tests asio ${asio_include})
activo_asio_tests(boost_asio_tests boost ${boost_asio_include})
if(TARGET boost_asio_tests)
  target_compile_definitions(boost_asio_tests PRIVATE ACTIVO_BOOST_ASIO)
  if(ACTIVO_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # Clang 14 cannot emit Boost's inline coroutines with that check.
    target_compile_options(boost_asio_tests PRIVATE -fno-sanitize=function)
  endif()
endif()

if(TARGET bank_server AND TARGET asio_tests)
  target_sources(asio_tests PRIVATE bank_test.cpp)
  target_compile_definitions(asio_tests PRIVATE ACTIVO_BANK_SERVER="$<TARGET_FILE:bank_server>")
  add_dependencies(asio_tests bank_server)
endif()
