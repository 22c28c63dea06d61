# Builds that project outside the checkout, against an installed activo, and has it upload a file.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/../run.cmake)

run(mktemp -d)
string(STRIP "${output}" work)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/ DESTINATION ${work}/user)
set(settings -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON)
run(${CMAKE_COMMAND} -S ${SOURCE} -B ${work}/activo ${settings} -DACTIVO_DEVELOP=OFF)
run(${CMAKE_COMMAND} --install ${work}/activo --prefix ${work}/installed)
file(RENAME ${work}/installed ${work}/moved)

# The other way makes the same target of the same sources, so it is only configured.
run(${CMAKE_COMMAND} -S ${work}/user -B ${work}/other ${settings} -DHOW=add_subdirectory
    -DACTIVO_SOURCE=${SOURCE})
run(${CMAKE_COMMAND} -S ${work}/user -B ${work}/build ${settings} -DHOW=find_package
    -DCMAKE_PREFIX_PATH=${work}/moved)
run(${CMAKE_COMMAND} --build ${work}/build)

file(MAKE_DIRECTORY ${work}/to)
set(ENV{XDG_STATE_HOME} ${work}/state)
foreach(user user separate_user)
  run(${work}/build/${user} ${work}/build/${user} ${work}/to)
  run(${CMAKE_COMMAND} -E compare_files ${work}/build/${user} ${work}/to/${user})
endforeach()
file(REMOVE_RECURSE ${work})
