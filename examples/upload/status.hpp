// All that the user sees. It is an active object on the uploads' own worker, so its high-priority
// calls run between their steps and it can read their pace without a lock.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>

#include <activo/activo.hpp>

#include "options.hpp"
#include "pace.hpp"
#include "upload.hpp"

namespace upload {

class Status {
 public:
  Status(const Options& options, const Pace& pace);

  // A bar that is drawn over in a terminal, and a plain line otherwise.
  void draw(const std::string& label, activo::Progress progress, bool paused);
  void note(const std::string& text);
  void error(const std::string& text);
  // Throws if stdout cannot be written.
  void finished(const std::string& file, const Receipt& receipt);
  void erase_bar();

  static bool is_terminal();

 private:
  double measure_rate();

  const Options& options_;
  const Pace& pace_;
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

}  // namespace upload
