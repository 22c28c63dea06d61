// What the stored queues hold beyond the contents of 0.2.0, for their writer and for the tests.
#pragma once

#include "../../0.1.0/stored/contents.hpp"

namespace released {

// Its locks, its rate's period and its results all last.
inline activo::mq::QueueOptions limited_options() {
  return {one_century, 4, 30, 3000, 93 * one_year, "limited", 1, 4, 97 * one_year, 96 * one_year};
}

// Each is named after what happened to it.
struct Controlled {
  using Message = activo::mq::Message;

  Message forgotten = sample("kept for an hour");
  Message kept = sample("kept", 2, "done");
  Message held = sample("held");
  Message next = sample("next");
  Message beyond_rate = sample("beyond the rate");
  Message paused = sample("paused", 0, "", std::chrono::hours{5});
  Message ticked = sample("ticked", 9, "timed", {}, one_century);
  Message crashed = sample("crashed");
  Message crashed_too = sample("crashed too");
};

}  // namespace released
