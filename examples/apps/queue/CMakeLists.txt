add_executable(activo-queue main.cpp commands.cpp output.cpp)
target_link_libraries(activo-queue PRIVATE tool_parts activo::sqlite activo::postgres)
set_target_properties(activo-queue PROPERTIES UNITY_BUILD ON)
