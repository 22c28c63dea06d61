// Prints all that the user sees. Status is an active object on the same scheduler as the uploads,
// so its high-priority calls run between their steps.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "options.hpp"

namespace tool {

class Status {
 public:
  using Arrival = std::pair<std::string, upload::Receipt>;  // A file's path, and its receipt.

  // What the progress line shows.
  struct Picture {
    std::string name;        // The name of the first file that has not ended.
    activo::Progress files;  // That file's number, from 1, and the number of files.
    activo::Progress bytes;  // The progress of all the files together.
    std::uint64_t sent;      // The bytes that this run has sent.
    bool is_paused;
  };

  explicit Status(const Options& options);

  // In a terminal, it draws a bar over the last one. Elsewhere it prints a plain line.
  void draw(const Picture& picture);
  void note(const std::string& text);
  void error(const std::string& text);
  // Prints the files that have arrived. If stdout cannot be written, it reports their locations on
  // stderr and returns false.
  bool finished(const std::vector<Arrival>& arrivals);
  void erase_bar();

  static bool is_terminal();

 private:
  double measure_rate(std::uint64_t sent);

  const Options& options_;
  std::deque<std::pair<activo::Clock::time_point, std::uint64_t>> samples_;
  bool has_bar_ = false;
};

struct StatusProxy : activo::Proxy<Status> {
  ACTIVO_METHOD_WITH(draw, activo::Priority::high)
  ACTIVO_METHOD_WITH(note, activo::Priority::high)
  ACTIVO_METHOD_WITH(error, activo::Priority::high)
  ACTIVO_METHOD_WITH(finished, activo::Priority::high)
  ACTIVO_METHOD_WITH(erase_bar, activo::Priority::high)
};

}  // namespace tool
