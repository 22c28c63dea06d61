// A file of 2 MiB, and a folder to upload it to.
#pragma once

#include "fixture.hpp"

// For a child process. Root gives up its right to read everything.
inline void as_anyone() { prctl(PR_CAPBSET_DROP, 1), prctl(PR_CAPBSET_DROP, 2); }

struct ToFolder : UploadFixture {
  ToFolder() { fs::create_directory(dest); }

  fs::path partial() const {
    for (const fs::path& path : entries_of(dest)) {
      if (path.extension() == ".part") return path;
    }
    return {};
  }

  std::uintmax_t partial_size() const {
    std::error_code missing;
    const std::uintmax_t size = fs::file_size(partial(), missing);
    return missing ? 0 : size;
  }

  // So slow that it would take a minute. Returns once it has got further than before.
  std::unique_ptr<Process> begin_slowly() const {
    const std::uintmax_t before = partial_size();
    auto process = std::make_unique<Process>(command({"--limit-rate", "32k", file, dest}));
    REQUIRE(eventually([&] { return partial_size() > before; }));
    return process;
  }

  void check_arrived() const {
    CHECK(same(file, arrived));
    CHECK(entries_of(dest).size() == 1);
    CHECK(entries_of(state).empty());
  }

  std::string file = make("data.bin", 2 * mebibyte);
  std::string dest = scratch / "dest";
  std::string arrived = dest + "/data.bin";
};
