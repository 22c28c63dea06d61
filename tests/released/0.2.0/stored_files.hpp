// Finds the files that 0.2.0 stored, and makes the sources of its uploads again.
#pragma once

#include <string>

#include "../0.1.0/stored_uploads.hpp"

namespace released::v0_2 {

// Where the sources and the destination were when the release wrote of them.
inline constexpr const char* folder_then = "/tmp/activo-0.2.0";

inline std::string stored_bytes(const std::string& name) {
  REQUIRE(fs::exists(ACTIVO_RELEASED "/0.2.0/stored/" + name));
  return read_file(ACTIVO_RELEASED "/0.2.0/stored/" + name);
}

// Returns the copy's path.
inline std::string copy_of(const std::string& name, const Scratch& scratch) {
  write_file(scratch / name, stored_bytes(name));
  return scratch / name;
}

// As `seq` does. The file has another inode and other times than the original had.
inline std::string write_numbers(const fs::path& path, int first, int last) {
  std::string lines;
  for (int number = first; number <= last; ++number) lines += std::to_string(number) + '\n';
  fs::create_directories(path.parent_path());
  write_file(path, lines);
  fs::permissions(path, fs::perms{0640});
  return path;
}

// `name` is the path of a tree's file from `root`, and so also its name at the destination.
inline std::string key_in_tree(const std::string& root, const std::string& name,
                               const std::string& destination) {
  return key_of(root + '/' + name, destination + '\0' + name);
}

// Checks that the run succeeded, and returns the lines that --json printed, by the files' names.
inline nlohmann::json receipts_of(const Outcome& outcome) {
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  nlohmann::json receipts = nlohmann::json::object();
  for (const std::string& line : lines_of(outcome.out)) {
    const nlohmann::json receipt = nlohmann::json::parse(line);
    receipts[fs::path{receipt.at("file").get<std::string>()}.filename().string()] = receipt;
  }
  return receipts;
}

// Runs a program that reads `input` from its standard input.
inline Outcome run_with_input(const Words& command, const std::string& input) {
  const Scratch scratch;
  const std::string path = scratch / "input";
  write_file(path, input);
  return Process{command, [&] { dup2(open(path.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO); }}
      .wait();
}

}  // namespace released::v0_2
