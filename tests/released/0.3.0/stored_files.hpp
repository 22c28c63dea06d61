// Finds the files that 0.3.0 stored.
#pragma once

#include <string>

#include "../0.2.0/stored_files.hpp"

namespace released::v0_3 {

// Where the sources and the destination were when the release wrote of them.
inline const std::string folder_then = "/tmp/activo-0.3.0";
inline const std::string stored_folder = ACTIVO_RELEASED "/0.3.0/stored/";

inline std::string stored_bytes(const std::string& name) {
  REQUIRE(fs::exists(stored_folder + name));
  return read_file(stored_folder + name);
}

// Returns the copy's path.
inline std::string copy_of(const std::string& name, const Scratch& scratch) {
  write_file(scratch / name, stored_bytes(name));
  return scratch / name;
}

}  // namespace released::v0_3
