// What the stored queues hold beyond the contents of 0.1.0, for their writer and for the tests.
#pragma once

#include <string>

#include "../../0.1.0/stored/contents.hpp"

namespace released {

// These replaced the options that the queue was created with.
inline activo::mq::QueueOptions changed_options() {
  return {95 * one_year, 7, 20, 4000, 94 * one_year, with_odd_bytes("changed\nlabel")};
}

// Its first multiple came late in 2020, so a schedule with this period is due.
inline constexpr std::chrono::hours due_period = 51 * one_year;

// Each is named after what happened to it.
struct Additions {
  using Message = activo::mq::Message;

  Message not_retried = sample("not retried", 3);
  Message deferred = sample("deferred");
  Message large = sample("large");
  Message periodic = sample("periodic", 9, "timed", {}, one_century);
  Message completed_in = sample("completed in a transaction", 0, "pair");
  Message sent_in = sample("sent in a transaction", 0, "pair");

  // SQLite keeps a body of this size apart from its message.
  Additions() { large.body += std::string(2500, 'B'); }
};

}  // namespace released
