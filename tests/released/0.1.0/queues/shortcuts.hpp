// Short ways to make messages, take them and count them.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include <activo/mq/mq.hpp>

#include "../check.hpp"

namespace released {

namespace mq = activo::mq;

inline mq::Message in_session(std::string session, std::string body) {
  mq::Message message{std::move(body)};
  message.session = std::move(session);
  return message;
}

inline mq::Delivery take(const mq::Queue& queue) {
  std::optional<mq::Delivery> delivery = queue.receive(patience);
  EXPECT(delivery);
  return std::move(*delivery);
}

// Completes all that is ready, and returns the bodies in a row.
inline std::string drain(const mq::Queue& queue) {
  std::string bodies;
  while (std::optional<mq::Delivery> delivery = queue.receive(0s)) {
    bodies += delivery->message().body;
    delivery->complete();
  }
  return bodies;
}

inline bool holds(const mq::Queue& queue, const mq::Counts& wanted) {
  const mq::Counts counts = queue.counts();
  return counts.ready == wanted.ready && counts.locked == wanted.locked &&
         counts.scheduled == wanted.scheduled && counts.dead == wanted.dead;
}

inline bool comes_to_hold(const mq::Queue& queue, const mq::Counts& wanted) {
  return eventually([&] { return holds(queue, wanted); });
}

}  // namespace released
