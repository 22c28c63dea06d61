// What the queues that 0.2.0 stored must hold, in SQLite and in PostgreSQL alike.
#pragma once

#include <string>
#include <vector>

#include "../0.1.0/stored_queues.hpp"
#include "stored/additions.hpp"

namespace released::v0_2 {

inline void check_changed(const mq::Queue& queue, const Additions& additions) {
  check_same(queue.options(), changed_options());
  REQUIRE(counts_of(queue) == "1/0/1/1");
  const mq::Entry dead = queue.peek(mq::State::dead, 9).at(0);
  check_same(dead.message, additions.not_retried);
  CHECK(dead.reason == "not_retried");
  CHECK(dead.last_error == "last \xff error");
  CHECK(dead.delivery_count == 1);

  const mq::Entry deferred = queue.find(additions.deferred.id).value();
  check_same(deferred.message, additions.deferred);
  CHECK((deferred.state == mq::State::scheduled));
  CHECK(deferred.checkpoint == with_odd_bytes("so far"));
  CHECK(deferred.delivery_count == 0);
  CHECK(deferred.number > dead.number);
  expect_next(queue, additions.large).complete();
}

inline void check_stored_schedules(mq::Broker& broker, const Additions& additions) {
  const mq::Queue due = broker.open("due");
  expect_next(due, additions.periodic).complete();
  CHECK(!due.receive(0s));
  CHECK(due.cancel_every(with_odd_bytes("schedule")));

  // No period is longer than a century, so this schedule comes due at the end of 2069.
  const bool is_due = std::chrono::system_clock::now().time_since_epoch() >= one_century;
  CHECK(counts_of(broker.open("waiting")) == (is_due ? "1/0/0/0" : "0/0/0/0"));
  CHECK(broker.open("waiting").cancel_every("schedule"));
}

inline void check_stored_additions(mq::Broker& broker) {
  CHECK(broker.queues() == std::vector<std::string>{"changed", "due", "emptied", "lapsed",
                                                    "lasting", "transacted", "waiting"});
  // This comes first, since every later send raises the numbers too.
  const mq::Queue emptied = broker.open("emptied");
  emptied.send(mq::Message{"", "next"});
  CHECK(emptied.find("next").value().number > std::stoll(emptied.options().label));

  const Additions additions;
  check_changed(broker.open("changed"), additions);
  check_stored_schedules(broker, additions);
  const mq::Queue transacted = broker.open("transacted");
  expect_next(transacted, additions.sent_in).complete();
  CHECK(counts_of(transacted) == "0/0/0/0");
  CHECK(broker.remove("changed"));
  check_stored_queues(broker);
}

}  // namespace released::v0_2
