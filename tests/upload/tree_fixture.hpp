// A tree with files of many sizes, and a way to tell whether another is the same.
#pragma once

#include <map>

#include "fixture.hpp"

// Each entry's modification time, permissions and bytes, by its path from the root.
using Listing = std::map<std::string, std::tuple<fs::file_time_type, fs::perms, std::string>>;

inline Listing listing_of(const fs::path& root) {
  Listing listing{{".", {fs::last_write_time(root), fs::status(root).permissions(), "(folder)"}}};
  for (const auto& entry : fs::recursive_directory_iterator{root}) {
    listing[entry.path().lexically_relative(root)] = {
        entry.last_write_time(), entry.status().permissions(),
        entry.is_directory() ? "(folder)" : read_file(entry.path())};
  }
  return listing;
}

// Every twenty-fifth file is too large for one piece.
inline void make_tree(const fs::path& root, unsigned files, std::size_t smallest = 0) {
  std::mt19937 dice{files};
  fs::create_directories(root / "empty/too");
  for (unsigned i = 0; i < files; ++i) {
    const fs::path folder = root / ("d " + std::to_string(i % 7)) / std::string(i % 2, 'e');
    fs::create_directories(folder);
    const std::size_t size = i % 25 == 1 ? 600 * kibibyte : i % 10 * (dice() % 500);
    write_file(folder / ("f" + std::to_string(i)), random_bytes(smallest + size, i));
  }
  for (const auto& entry : fs::recursive_directory_iterator{root})
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::seconds{dice() % 1'000'000});
}
