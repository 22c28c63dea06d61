// Conformance: sessions.
#pragma once

#include <optional>
#include <vector>

#include "activo/mq/detail/conformance/support.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

inline void session_order(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  std::vector<Message> messages{in_session("s", "a"), in_session("s", "b"), in_session("s", "c"),
                                in_session("s", "d")};
  messages[0].delay = 30ms;
  messages[2].priority = Priority::highest;
  queue.send(messages);
  std::vector<Delivery> batch = queue.receive(9, patience);
  ACTIVO_DETAIL_EXPECT(batch.size() == 1 && batch[0].message().body == "a");
  queue.send(in_session("other", "x"));
  ACTIVO_DETAIL_EXPECT(tally(queue) == "4/1/0/0" && drain(queue) == "x");
  batch[0].abandon(30ms);
  Delivery again = next(queue);
  ACTIVO_DETAIL_EXPECT(again.message().body == "a");
  again.dead_letter("so that the rest can go");
  ACTIVO_DETAIL_EXPECT(queue.requeue_dead_letters() == 1 && drain(queue) == "bcda");
}

inline void session_owner(Broker& broker) {
  const Queue second = fresh_queue(broker);
  std::optional<Queue> first = broker.open(second.name());
  second.send({in_session("s", "a"), in_session("s", "b")});
  next(*first).complete();
  ACTIVO_DETAIL_EXPECT(!second.receive(0s));
  next(*first).abandon();
  ACTIVO_DETAIL_EXPECT(!second.receive(0s) && drain(*first) == "b");
  // The session was empty, so any receiver may take it.
  second.send(in_session("s", "c"));
  ACTIVO_DETAIL_EXPECT(drain(second) == "c");
  // The session stays with its receiver when its first message expires.
  second.send(in_session("s", "d"));
  std::optional<Delivery> held = next(*first);
  Message mortal = in_session("s", "expires");
  mortal.time_to_live = 1ms;
  second.send({mortal, in_session("s", "e")});
  held->complete();
  held.reset();
  ACTIVO_DETAIL_EXPECT(reaches(second, "1/0/0/1") && !second.receive(0s));
  first.reset();
  ACTIVO_DETAIL_EXPECT(drain(second) == "e");
}

inline void session_timers(Broker& broker) {
  const Queue silent = fresh_queue(broker, 1s);
  std::vector<Message> messages{in_session("s", "a"), in_session("s", "b"), in_session("s", "c"),
                                in_session("s", "d")};
  messages[1].time_to_live = messages[2].time_to_live = 1ms;
  silent.send(messages);
  next(silent).complete();
  ACTIVO_DETAIL_EXPECT(next(broker.open(silent.name())).message().body == "d");
  ACTIVO_DETAIL_EXPECT(tally(silent) == "1/0/0/2");
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
