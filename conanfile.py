"""The Conan 2 recipe. It packages what `cmake --install` installs."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout

required_conan_version = ">=2.4"


class Activo(ConanFile):
    name = "activo"
    description = "Active objects, futures and resumable tasks for C++17"
    license = "MIT"
    topics = ("active-object", "concurrency", "futures", "message-queue", "header-only")
    package_type = "header-library"
    settings: Any = ("os", "arch", "compiler", "build_type")  # Conan replaces it with an object.
    exports_sources = (
        "CMakeLists.txt",
        "LICENSE",
        "cmake/*",
        "include/*",
        "examples/apps/upload_library/*",
    )
    test_package_folder = "tests/package"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/activo/version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define ACTIVO_VERSION_\w+ (\d+)", header))

    def validate(self) -> None:
        if self.settings.get_safe("compiler.cppstd"):
            check_min_cppstd(self, 17)

    def package_id(self) -> None:
        self.info.clear()  # Nothing is compiled, so one package serves every platform.

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["ACTIVO_DEVELOP"] = False
        toolchain.cache_variables["CMAKE_INSTALL_DOCDIR"] = "licenses"
        toolchain.generate()

    def build(self) -> None:
        CMake(self).configure()

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
            self.cpp_info.exelinkflags = ["-rdynamic"]
        # CMake projects use activo's own package file in place of a generated one, because it also
        # defines activo::sqlite, activo::postgres and activo::upload.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["share/cmake/activo"]
