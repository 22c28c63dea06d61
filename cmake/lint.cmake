# For the preset `lint`, which is only configured, to tell .ci/tidy what to read. Most of
# clang-tidy's time goes to the headers that all files share, so targets are joined. One that is not
# named here is a unit of its own, but .ci/tidy's second pass cannot read its files alone.

# Has clang-tidy read these targets as one unit, with the flags of them all.
function(activo_lint_as_one name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_UNIQUE_ID PART)
  foreach(target ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF) # So a file can be read alone too.
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      get_filename_component(source ${source} ABSOLUTE BASE_DIR ${folder})
      target_sources(${name} PRIVATE ${source})
    endforeach()
    target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
  endforeach()
  # Each main() becomes an ordinary function. The compiler's warnings come from the real builds.
  target_compile_options(${name} PRIVATE -Dmain=PART -w)
endfunction()

# The same for files whose names would clash. Each gets a namespace of its own, so all their
# includes come first. `reopened` is a namespace that they share with their headers.
function(activo_lint_as_one_apart name reopened)
  activo_lint_as_one(${name} ${ARGN})
  get_target_property(sources ${name} SOURCES)
  set(lines "namespace ${reopened} {}")
  foreach(source ${sources})
    file(STRINGS ${source} includes REGEX "^#include")
    list(APPEND lines ${includes})
    get_filename_component(folder ${source} DIRECTORY)
    target_include_directories(${name} PRIVATE ${folder})
  endforeach()
  list(REMOVE_DUPLICATES lines)
  list(JOIN lines "\n" text)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}.hpp "${text}\n")
  target_compile_options(${name} PRIVATE -include ${PROJECT_BINARY_DIR}/${name}.hpp)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_CODE_AFTER_INCLUDE "}"
    UNITY_BUILD_CODE_BEFORE_INCLUDE
    "namespace PART { namespace ${reopened} { using namespace ::${reopened}; }")
endfunction()

set_target_properties(boost_asio_tests PROPERTIES UNITY_BUILD OFF) # asio_tests has its source.
get_directory_property(examples DIRECTORY examples BUILDSYSTEM_TARGETS)
activo_lint_as_one(lint_tools activo_upload tool_parts activo-upload activo-jobs activo-queue fuzz
                   after_macros)
activo_lint_as_one(lint_core core_tests library_tests first_library second_library stress harness)
activo_lint_as_one(lint_systems system_tests fault_tests released_0.1.0_queues
                   released_0.2.0_queues released_0.3.0_queues)
activo_lint_as_one(lint_qt qt_tests qt_uploader)
activo_lint_as_one(lint_explorer explore_tests)
activo_lint_as_one(lint_sharing sharing_tests)
activo_lint_as_one(lint_coroutines coroutine_tests released_0.1.0_coroutines
                   released_0.2.0_coroutines released_0.3.0_coroutines resource_tests plugin_host
                   same_release debuggee)
activo_lint_as_one(lint_asio asio_tests bank_server feature_benchmarks released_0.3.0_asio)
foreach(unit lint_coroutines lint_asio)
  target_compile_features(${unit} PRIVATE cxx_std_20)
endforeach()
activo_lint_as_one_apart(lint_benchmarks bench benchmarks asio_account only_call)
activo_lint_as_one_apart(lint_programs released ${examples} misuse mq_worker worker
                         worker_unit_test package_user
                         package_uploader released_0.1.0_core released_0.1.0_writer
                         released_0.2.0_core released_0.2.0_upload released_0.2.0_writer
                         released_0.3.0_core released_0.3.0_separate released_0.3.0_upload
                         released_0.3.0_writer static_lifetime exit_in_call padded_guard)
