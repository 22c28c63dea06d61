add_executable(qt_uploader main.cpp)
target_link_libraries(qt_uploader PRIVATE activo::upload Qt6::Widgets)
