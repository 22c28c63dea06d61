add_executable(activo-upload batch.cpp command_line.cpp console.cpp main.cpp status.cpp
                             tree_lists.cpp)
target_link_libraries(activo-upload PRIVATE tool_parts)
set_target_properties(activo-upload PROPERTIES UNITY_BUILD ON)
