// All that the user sees. It is an active object on the uploads' own scheduler, so its
// high-priority calls run between their steps.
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
  using Arrival = std::pair<std::string, upload::Receipt>;  // With the file's path.

  struct Picture {
    std::string name;        // Of the first file that has not ended.
    activo::Progress files;  // Its number, from 1.
    activo::Progress bytes;  // Of all the files.
    std::uint64_t sent;      // By this run.
    bool is_paused;
  };

  explicit Status(const Options& options);

  // A bar that is drawn over in a terminal, and a plain line otherwise.
  void draw(const Picture& picture);
  void note(const std::string& text);
  void error(const std::string& text);
  // Returns false if stdout cannot be written, and then tells stderr where the files are.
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
