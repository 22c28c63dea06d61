add_executable(activo-jobs add.cpp main.cpp work.cpp)
target_link_libraries(activo-jobs PRIVATE tool_parts activo::sqlite activo::postgres)
set_target_properties(activo-jobs PROPERTIES UNITY_BUILD ON)
