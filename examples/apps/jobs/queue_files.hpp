// The files of the SQLite queues that this process has open.
//
// Closing any descriptor for one of these files drops all the locks that SQLite holds on it in this
// process. Other processes then assume that nobody is using the queue, and may delete its log. So
// no job may open one of the files, not even to read it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "job.hpp"

namespace jobs {

class QueueFiles {
 public:
  // The database must exist.
  void add(const std::filesystem::path& database) {
    const std::string real = std::filesystem::canonical(database).string();
    for (const char* ending : {"", "-wal", "-shm", "-gate", "-turn", "-spare"})
      files_.emplace_back(real + ending);
  }

  // Whether `path` is one of them, under whatever name.
  bool holds(const std::filesystem::path& path) const {
    return std::any_of(files_.begin(), files_.end(), [&](const std::filesystem::path& own) {
      std::error_code missing;
      return equivalent(path, own, missing);
    });
  }

  // Throws if the job would read or replace one of them.
  void check(const Job& job) const {
    if (holds(job.file))
      throw std::runtime_error{"it is one of the queue's own files, which cannot be uploaded"};
    const std::string place = tool::joined(job.destination, job.name_there());
    if (!tool::is_address(job.destination) && holds(place))
      throw std::runtime_error{"it would land on the queue's own file " + place};
  }

 private:
  std::vector<std::filesystem::path> files_;
};

}  // namespace jobs
