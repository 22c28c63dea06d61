// Runs the real activo-upload in a scratch folder.
#pragma once

#include <nlohmann/json.hpp>

#include "support/process.hpp"
#include "support/support.hpp"

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = kibibyte * kibibyte;

struct UploadFixture {
  Words command(const Words& arguments) const {
    return Words{ACTIVO_UPLOAD, "--state-dir", state} + arguments;
  }

  Outcome run(const Words& arguments) const { return Process{command(arguments)}.wait(); }

  std::string make(const std::string& name, std::size_t size, unsigned seed = 1) const {
    write_file(scratch / name, random_bytes(size, seed));
    return scratch / name;
  }

  fs::path state_file() const {
    for (const fs::path& path : entries_of(state)) {
      if (path.extension() == ".json") return path;
    }
    return {};
  }

  static bool same(const fs::path& a, const fs::path& b) {
    return fs::exists(b) && read_file(a) == read_file(b);
  }

  // Changes bytes near the start, and leaves the size and the modification time as they were.
  static void edit(const fs::path& path) {
    const auto modified = fs::last_write_time(path);
    std::fstream{path, std::ios::in | std::ios::out | std::ios::binary} << "edited";
    fs::last_write_time(path, modified);
  }

  Scratch scratch;
  std::string state = scratch / "state";
};

// Checks the exit code, and that stderr holds some words.
#define CHECK_OUTCOME(outcome, exit_code, words) \
  do {                                           \
    const Outcome& checked = (outcome);          \
    INFO(checked.err);                           \
    CHECK(checked.code == (exit_code));          \
    CHECK(contains(checked.err, words));         \
  } while (false)
