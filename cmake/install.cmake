# Installs the headers, the sources of activo::compiled and activo::upload, the CMake package, the
# pkg-config file and the script for gdb, none of which needs building. `--component tools` installs
# the tools instead. The installed folder can be moved afterwards.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/activo)
install(DIRECTORY include/activo DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY examples/apps/upload_library/ DESTINATION ${CMAKE_INSTALL_DATADIR}/activo/upload)
install(FILES cmake/gdb/activo.py DESTINATION ${CMAKE_INSTALL_DATADIR}/activo/gdb)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS activo EXPORT activo-targets)
install(EXPORT activo-targets NAMESPACE activo:: DESTINATION ${package_dir})

write_basic_package_version_file(activo-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES cmake/activo-config.cmake cmake/activo-brokers.cmake cmake/activo-compiled.cmake
              ${PROJECT_BINARY_DIR}/activo-config-version.cmake
        DESTINATION ${package_dir})
install(DIRECTORY cmake/compiled DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(CMAKE_SYSTEM_NAME MATCHES "Linux|FreeBSD")
  set(export_flag " -rdynamic")
endif()
configure_file(cmake/activo.pc.in activo.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/activo.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

foreach(tool activo-upload activo-jobs activo-queue)
  if(TARGET ${tool})
    install(TARGETS ${tool} RUNTIME COMPONENT tools EXCLUDE_FROM_ALL)
  endif()
endforeach()
