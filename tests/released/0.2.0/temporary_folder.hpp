// A folder for the files of a program that uses no test framework.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "../0.1.0/check.hpp"

namespace released {

class TemporaryFolder {
 public:
  TemporaryFolder() { EXPECT(mkdtemp(path_.data())); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

 private:
  std::string path_ =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / "activo-released-XXXXXX";
};

}  // namespace released
