// The files of the SQLite queues that this process has open.
//
// Closing any descriptor for one of these files drops all the locks that SQLite holds on it in this
// process. Other processes then assume that nobody is using the queue, and may delete its log. So
// no job may open one of the files, not even to read it.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "job.hpp"
#include "options.hpp"

namespace jobs {

class QueueFiles {
 public:
  // The database must exist.
  void add(const std::filesystem::path& database) {
    const std::string real = std::filesystem::canonical(database).string();
    for (const char* ending : {"", "-wal", "-shm", "-gate", "-turn", "-spare"})
      files_.push_back(real + ending);
  }

  // Throws if the job would read or replace one of them, under whatever name.
  void check(const Job& job) const {
    const std::filesystem::path file = job.file;
    for (const std::string& own : files_) {
      std::error_code missing;
      if (equivalent(file, own, missing)) {
        throw std::runtime_error{"it is one of the queue's own files, which cannot be uploaded"};
      }
      if (!tool::is_address(job.destination) &&
          equivalent(job.destination / file.filename(), own, missing)) {
        throw std::runtime_error{"it would land on the queue's own file " + own};
      }
    }
  }

 private:
  std::vector<std::string> files_;
};

}  // namespace jobs
