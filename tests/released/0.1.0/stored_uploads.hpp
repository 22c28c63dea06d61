// Moves the uploads that 0.1.0 left half done to a scratch folder. The key and the source's version
// are computed here from the documented format, with none of the tools' code.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>

#include "upload/fixture.hpp"

namespace released {

// Where the files were when the release wrote of them.
inline constexpr const char* original_folder = "/tmp/activo-0.1.0";

inline fs::path stored_path(const std::string& name) {
  return fs::path{ACTIVO_RELEASED} / "0.1.0/stored" / name;
}

// Returns the copy's path.
inline std::string copy_stored(const std::string& name, const Scratch& scratch) {
  write_file(scratch / name, read_file(stored_path(name)));
  return scratch / name;
}

// The one file in a stored folder that has this extension.
inline fs::path stored_file_in(const std::string& folder, const std::string& extension) {
  for (const fs::path& path : entries_of(stored_path(folder))) {
    if (path.extension() == extension) return path;
  }
  throw std::runtime_error{"no stored " + extension + " file is in " + folder};
}

inline std::string key_of(const std::string& real_path, const std::string& destination) {
  std::uint64_t hash = 14695981039346656037U;
  for (const char byte : real_path + '\0' + destination) {
    hash ^= static_cast<unsigned char>(byte);
    hash *= 1099511628211U;
  }
  std::array<char, 17> digits{};
  std::snprintf(digits.data(), digits.size(), "%016llx", static_cast<unsigned long long>(hash));
  return digits.data();
}

inline std::string key_for_folder(const std::string& file, const std::string& folder) {
  return key_of(fs::canonical(file), fs::canonical(folder));
}

inline std::string partial_path(const std::string& file, const std::string& folder) {
  return folder + "/.activo-" + key_for_folder(file, folder) + ".part";
}

// The uploads' source, with its original modification time.
inline std::string copy_source(const Scratch& scratch) {
  std::string path = copy_stored("source.txt", scratch);
  const std::array<timespec, 2> times{{{1'500'000'000, 42}, {1'500'000'000, 42}}};
  REQUIRE(utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0);
  return path;
}

// A stored state with the inode and the change time of `copy`, which no copy can take over. The
// size and the modification time between them stay as they were written.
inline nlohmann::json state_for(const std::string& copy, const std::string& stored) {
  struct stat status {};
  REQUIRE(stat(copy.c_str(), &status) == 0);
  nlohmann::json state = nlohmann::json::parse(stored);
  const std::string source = state.at("source");
  const std::size_t first = source.find(' ');
  state["source"] =
      std::to_string(status.st_ino) + source.substr(first, source.rfind(' ') + 1 - first) +
      std::to_string(status.st_ctim.tv_sec) + '.' + std::to_string(status.st_ctim.tv_nsec);
  return state;
}

// Checks that the run succeeded, and returns the one line that --json printed.
inline nlohmann::json receipt_of(const Outcome& outcome) {
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  REQUIRE(lines_of(outcome.out).size() == 1);
  return nlohmann::json::parse(outcome.out);
}

}  // namespace released
