// What both databases do with rows whose heads cannot be decoded.
#pragma once

#include <functional>

#include "conform.hpp"

// `set_head(body, head)` overwrites the stored head of the message with that body.
using SetHead = std::function<void(const std::string&, const std::string&)>;

inline std::string complete_all(const mq::Queue& queue, std::size_t at_once) {
  std::string bodies;
  for (auto batch = queue.receive(at_once, 0s); !batch.empty();
       batch = queue.receive(at_once, 0s)) {
    for (const mq::Delivery& delivery : batch) {
      CHECK(delivery.delivery_count() == 1);
      bodies += delivery.message().body;
    }
    queue.complete(batch);
  }
  return bodies;
}

inline void check_that_a_damaged_row_goes_alone(mq::Broker& broker, const SetHead& set_head) {
  for (const std::size_t at_once : {1U, 9U}) {
    const mq::Queue queue = broker.open("q" + std::to_string(at_once));
    queue.send({{"bad"}, {"a"}, {"worse"}, {"b"}});
    set_head("bad", "nonsense");
    set_head("worse", "");
    CHECK(complete_all(queue, at_once) == "ab");
    const std::vector<mq::DeadLetter> letters = queue.dead_letters(9);
    REQUIRE(letters.size() == 2);
    CHECK((letters[0].message.body == "bad" && letters[0].reason == "damaged"));
    CHECK((letters[1].message.body == "worse" && letters[1].reason == "damaged"));
  }
}

inline void check_that_damage_holds_up_nothing(mq::Broker& broker, const SetHead& set_head) {
  mq::QueueOptions options;
  options.max_length = 3;
  const mq::Queue queue = broker.open("limited", options);
  std::vector<mq::Message> session{{"dies"}, {"first"}, {"second"}};
  for (mq::Message& message : session) message.session = "s";
  queue.send(session);
  set_head("first", "9:1");
  queue.receive(0s)->dead_letter("mine");
  CHECK(complete_all(queue, 1) == "second");
  queue.send({{"a"}, {"b"}, {"c"}});
  CHECK(complete_all(queue, 9) == "abc");

  // A damaged message stays dead until its head has been mended.
  CHECK(queue.requeue_dead_letters() == 1);
  queue.receive(0s)->dead_letter("mine");
  set_head("dies", "x");
  CHECK(queue.dead_letters(9).at(1).reason == "damaged");
  CHECK(queue.requeue_dead_letters() == 0);
  set_head("first", "1:01:01:00:0:0:0:");
  CHECK(queue.requeue_dead_letters() == 1);
  CHECK(complete_all(queue, 1) == "first");
}
