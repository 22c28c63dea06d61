// The options and messages in the stored queues, for the program that wrote them and for the tests.
#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <activo/mq/message.hpp>

namespace released {

inline constexpr std::chrono::hours one_year{365 * 24};
inline constexpr std::chrono::hours one_century = 100 * one_year;

// The clock was set to 2020-01-01 00:00 UTC while the queues were written.
inline constexpr std::chrono::seconds written_at{1'577'836'800};

// Adds bytes that text, SQL or the head's own syntax might trip over.
inline std::string with_odd_bytes(const std::string& text) {
  return text + std::string{"\0\xff'\\1:", 6};
}

// Its locks and remembered ids still hold.
inline activo::mq::QueueOptions lasting_options() {
  return {one_century, 3, 50, 5000, 99 * one_year, with_odd_bytes("lasting label")};
}

// Its locks and remembered ids have run out.
inline activo::mq::QueueOptions lapsed_options() {
  return {std::chrono::hours{1}, 2, 0, 6000, std::chrono::hours{2}, "lapsed label"};
}

inline activo::mq::QueueOptions spread_options() {
  return {98 * one_year, 4, 60, 7000, 97 * one_year, with_odd_bytes("spread\nlabel")};
}

// A message with a value of its own in each text field.
inline activo::mq::Message sample(const std::string& name, int priority = 0,
                                  const std::string& session = "",
                                  std::chrono::milliseconds delay = {},
                                  std::chrono::milliseconds time_to_live = {}) {
  activo::mq::Message message;
  message.body = with_odd_bytes(name);
  message.id = with_odd_bytes("id " + name);
  message.properties = {{with_odd_bytes("key"), with_odd_bytes("value " + name)}, {"empty", ""}};
  message.priority = activo::Priority{priority};
  if (!session.empty()) message.session = with_odd_bytes(session);
  message.reply_to = with_odd_bytes("reply");
  message.correlation_id = with_odd_bytes("correlation");
  message.delay = delay;
  message.time_to_live = time_to_live;
  return message;
}

// The messages of "lasting" and "lapsed", each named after its state in the stored queue.
struct Samples {
  using Hours = std::chrono::hours;
  using Message = activo::mq::Message;
  using Millis = std::chrono::milliseconds;

  Message rejected = sample("rejected", -5, "gone", Millis{1}, one_century);
  Message exhausted = sample("exhausted", 6);
  Message expired = sample("expired", 0, "", Hours{5}, Millis{1});
  Message locked = sample("locked", 0, "busy");
  Message behind_locked = sample("behind locked", 0, "busy");
  Message completed = sample("completed", 0, "kept");
  Message kept = sample("kept for its receiver", 0, "kept");
  Message postponed = sample("postponed");
  Message failed_once = sample("failed once", -7);
  Message plain = sample("plain");
  Message was_delayed = sample("was delayed", 42, "alone", Hours{3}, 96 * one_year);
  Message first = sample("first", 1, "line");
  Message second = sample("second", 200, "line", Hours{3});
  Message third = sample("third", 0, "line", one_century);
  Message scheduled = sample("scheduled", 300, "", one_century);
  Message overdue = sample("overdue", 300, "", {}, Hours{4});
  Message overdue_behind = sample("overdue behind", 0, "busy", {}, Hours{4});
  Message lock_lapsed = sample("lock lapsed");
  Message last_lock_lapsed = sample("last lock lapsed");
};

// The messages of "spread": nine that are placed by their ids, and nine by their sessions.
inline std::vector<activo::mq::Message> spread_messages() {
  std::vector<activo::mq::Message> messages;
  for (char digit = '1'; digit <= '9'; ++digit) {
    messages.push_back({std::string{'i', digit}, std::string{'\xe9', digit}});
    messages.push_back({std::string{'s', digit}, std::string{'n', digit}});
    messages.back().session = std::string{digit, '\x80'};
  }
  return messages;
}

}  // namespace released
