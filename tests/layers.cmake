# cmake -DINCLUDE=include -P layers.cmake
# Fails on an include of a higher layer, on a header that is in no layer, on a cycle of includes,
# and on names outside the release's namespace.
cmake_minimum_required(VERSION 3.16)

# Lowest first. A name that ends in a slash is a folder, and any other is a header.
set(layers
    "version detail/export"
    "errors message stats"
    "detail/base/"
    "detail/future/ future combinators this_call"
    "detail/seams/"
    "detail/orders/ strategies fair_share message_queue"
    "detail/call/"
    "detail/kernel/"
    "detail/features/ options scheduler scheduler_options proxy pool task servant coroutine trace asio"
"activo"
    "mq/ upload"
    "src")

get_filename_component(root "${INCLUDE}/activo" ABSOLUTE)
file(GLOB_RECURSE headers RELATIVE "${root}" "${root}/*")
if(NOT headers)
  message(FATAL_ERROR "There are no headers in ${root}")
endif()
set(faults "")

set(level 0)
foreach(layer IN LISTS layers)
  string(REPLACE " " "|" names "${layer}")
  string(REGEX REPLACE "/(\\||$)" "/.+\\1" names "${names}")
  foreach(header IN LISTS headers)
    if(header MATCHES "^(${names})\\.hpp$")
      set(level_${header} ${level})
    endif()
  endforeach()
  math(EXPR level "${level} + 1")
endforeach()

foreach(header IN LISTS headers)
  if(NOT DEFINED level_${header})
    string(APPEND faults "  ${header} is in no layer\n")
  endif()
  get_filename_component(folder "${root}/${header}" DIRECTORY)
  file(STRINGS "${root}/${header}" lines REGEX "^[ \t]*#[ \t]*include[ \t]*(\"|<activo/)")
  set(includes_${header} "")
  foreach(line IN LISTS lines)
    if(line MATCHES "include[ \t]*[\"<]activo/([^\">]+)")
      get_filename_component(path "${root}/${CMAKE_MATCH_1}" ABSOLUTE)
    elseif(line MATCHES "include[ \t]*\"([^\"]+)")
      get_filename_component(path "${folder}/${CMAKE_MATCH_1}" ABSOLUTE)
    else()
      continue()
    endif()
    file(RELATIVE_PATH included "${root}" "${path}")
    list(APPEND includes_${header} ${included})
    if(NOT included IN_LIST headers)
      string(APPEND faults "  ${header} includes ${included}, which does not exist\n")
    elseif("${level_${included}}" GREATER "${level_${header}}")
      string(APPEND faults "  ${header} includes ${included}, which is in a higher layer\n")
    endif()
  endforeach()
  file(READ "${root}/${header}" text)
  string(REPLACE "namespace activo {\ninline namespace ACTIVO_DETAIL_RELEASE {" "" text "${text}")
  if(text MATCHES "\nnamespace activo")
    string(APPEND faults "  ${header} has names outside the release's namespace\n")
  endif()
  # The queues are built on the core's public API, but for two files.
  file(STRINGS "${root}/${header}" lines REGEX "activo(::|/)detail")
  list(FILTER lines EXCLUDE REGEX "detail/export") # It only names the release's namespace.
  if(header MATCHES "^mq/" AND NOT header MATCHES "/(handed_on|core).hpp$" AND lines)
    string(APPEND faults "  ${header} uses the core's detail\n")
  endif()
endforeach()

# Searches depth first. `trail` holds the headers that led to this one.
function(find_cycles header trail)
  list(FIND trail ${header} start)
  get_property(seen GLOBAL PROPERTY seen_${header})
  list(APPEND trail ${header})
  if(start GREATER -1)
    list(SUBLIST trail ${start} -1 cycle)
    list(JOIN cycle " -> " cycle)
    string(APPEND faults "  A cycle: ${cycle}\n")
  elseif(NOT seen)
    set_property(GLOBAL PROPERTY seen_${header} TRUE)
    foreach(included IN LISTS includes_${header})
      find_cycles(${included} "${trail}")
    endforeach()
  endif()
  set(faults "${faults}" PARENT_SCOPE)
endfunction()

foreach(header IN LISTS headers)
  find_cycles(${header} "")
endforeach()

if(faults)
  message(FATAL_ERROR "The headers break their layers:\n${faults}")
endif()
