// A user's own Store, with the eight members of 0.1.0 and no more. It is as simple as it can be:
// each operation walks all the messages under one mutex.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <activo/mq/store.hpp>

namespace released {

namespace mq = activo::mq;

class ListStore : public mq::Store {
 public:
  explicit ListStore(mq::QueueOptions settings) : options_(std::move(settings)) {}

  const mq::QueueOptions& options() const override { return options_; }

  void send(const std::vector<mq::Message>& messages) override {
    const auto lock = begin();
    std::map<std::string, Time> ids = ids_;
    std::vector<Entry> accepted;
    for (const mq::Message& message : messages) {
      if (!message.id.empty()) {
        if (ids[message.id] > now_) continue;
        ids[message.id] = now_ + options_.duplicate_window;
      }
      const bool mortal = message.time_to_live.count() > 0;
      accepted.push_back({message, now_, now_ + message.delay,
                          mortal ? now_ + message.time_to_live : Time::max()});
    }
    const bool limited = options_.max_length > 0 && !accepted.empty();
    if (limited && live_.size() + accepted.size() > options_.max_length) throw activo::QueueFull{};
    ids_ = std::move(ids);
    for (Entry& entry : accepted) live_[++last_number_] = std::move(entry);
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    const auto lock = begin();
    std::vector<std::int64_t> numbers = deliverable();
    std::stable_sort(numbers.begin(), numbers.end(), [&](std::int64_t a, std::int64_t b) {
      return live_.at(a).message.priority > live_.at(b).message.priority;
    });
    Claims found{{}, std::chrono::milliseconds{5}};
    for (const std::int64_t number : numbers) {
      Entry& entry = live_.at(number);
      if (found.claims.size() == max || is_kept_from(receiver, entry.message.session)) continue;
      entry.holder = Hold{receiver, now_ + options_.lock_duration};
      entry.token = token;
      found.claims.push_back(
          {{number, token}, entry.message, ++entry.deliveries, entry.checkpoint});
    }
    return found;
  }

  void change(std::vector<Change>& changes) override {
    const auto lock = begin();
    for (Change& wanted : changes) {
      const auto at = live_.find(wanted.lock.message);
      wanted.applied =
          at != live_.end() && at->second.holder && at->second.token == wanted.lock.token;
      if (wanted.applied) carry_out(wanted, at->second);
    }
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    const auto lock = begin();
    for (auto& [session, hold] : sessions_) {
      if (hold.receiver != receiver || hold.until <= now_) continue;
      hold.until = keep ? now_ + options_.lock_duration : now_;
    }
  }

  mq::Counts counts() override {
    const auto lock = begin();
    mq::Counts result;
    std::set<std::string> begun;
    for (const auto& [number, entry] : live_) {
      if (is_behind(entry, begun) || (!entry.holder && entry.not_before <= now_)) {
        ++result.ready;
      } else {
        ++(entry.holder ? result.locked : result.scheduled);
      }
    }
    result.dead = dead_.size();
    if (const std::vector<std::int64_t> numbers = deliverable(); !numbers.empty()) {
      const auto age = now_ - live_.at(numbers.front()).sent;
      result.oldest_age = std::chrono::floor<std::chrono::milliseconds>(age);
    }
    return result;
  }

  std::vector<mq::DeadLetter> dead_letters(std::size_t max) override {
    const auto lock = begin();
    std::vector<mq::DeadLetter> letters;
    for (const auto& [number, entry] : dead_) {
      if (letters.size() == max) break;
      letters.push_back({entry.message, entry.reason, entry.error, entry.deliveries});
    }
    return letters;
  }

  std::size_t requeue_dead_letters() override {
    const auto lock = begin();
    for (const auto& [number, entry] : dead_) {
      live_[++last_number_] = {entry.message, now_, now_, Time::max(), entry.checkpoint};
    }
    return std::exchange(dead_, {}).size();
  }

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Hold {
    std::int64_t receiver = 0;
    Time until{};
  };

  struct Entry {
    mq::Message message{};
    Time sent{};
    Time not_before{};
    Time expires{};
    std::string checkpoint{};
    std::optional<Hold> holder{};  // While it is locked.
    std::int64_t token = 0;
    int deliveries = 0;
    std::string error{};
    std::string reason{};
  };

  // Takes the mutex, reads the clock, and does all that has come due.
  std::unique_lock<std::mutex> begin() {
    std::unique_lock lock{guard_};
    now_ = std::chrono::steady_clock::now();
    for (auto at = live_.begin(); at != live_.end();) {
      auto& [number, entry] = *at++;
      if (entry.holder && entry.holder->until <= now_) {
        sessions_.erase(entry.message.session);
        entry.error = "the holder took too long";
        entry.holder.reset();
        if (bury_if_spent(number)) continue;
      }
      if (!entry.holder && entry.expires <= now_) bury(number, mq::reason_expired);
    }
    return lock;
  }

  // `begun` gathers the sessions of the entries before this one.
  static bool is_behind(const Entry& entry, std::set<std::string>& begun) {
    return !entry.message.session.empty() && !begun.insert(entry.message.session).second;
  }

  // Oldest first.
  std::vector<std::int64_t> deliverable() const {
    std::vector<std::int64_t> numbers;
    std::set<std::string> begun;
    for (const auto& [number, entry] : live_) {
      if (is_behind(entry, begun) || entry.holder || entry.not_before > now_) continue;
      numbers.push_back(number);
    }
    return numbers;
  }

  bool is_kept_from(std::int64_t receiver, const std::string& session) const {
    const auto kept = sessions_.find(session);
    return kept != sessions_.end() && kept->second.receiver != receiver &&
           kept->second.until > now_;
  }

  void carry_out(const Change& wanted, Entry& entry) {
    const std::int64_t number = wanted.lock.message;
    const Hold renewed{entry.holder->receiver, now_ + options_.lock_duration};
    if (!entry.message.session.empty()) sessions_[entry.message.session] = renewed;
    if (wanted.action == Action::complete) {
      remove(number);
    } else if (wanted.action == Action::abandon) {
      if (!wanted.text.empty()) entry.error = wanted.text;
      entry.not_before = now_ + wanted.delay;
      entry.holder.reset();
      bury_if_spent(number);
    } else if (wanted.action == Action::release) {
      --entry.deliveries;
      entry.holder.reset();
    } else if (wanted.action == Action::dead_letter) {
      bury(number, wanted.text);
    } else if (wanted.action == Action::renew) {
      entry.holder = renewed;
    } else if (wanted.action == Action::checkpoint) {
      entry.checkpoint = wanted.text;
    } else {
      throw mq::BrokerError{"a store of 0.1.0 was given an action that it cannot know"};
    }
  }

  bool bury_if_spent(std::int64_t number) {
    const bool spent = live_.at(number).deliveries >= options_.max_deliveries;
    if (spent) bury(number, mq::reason_max_deliveries);
    return spent;
  }

  void bury(std::int64_t number, const std::string& reason) {
    dead_[number] = live_.at(number);
    dead_[number].reason = reason;
    remove(number);
  }

  // A session that is empty belongs to nobody.
  void remove(std::int64_t number) {
    const std::string session = live_.extract(number).mapped().message.session;
    const auto shares_it = [&](const auto& item) { return item.second.message.session == session; };
    if (std::none_of(live_.begin(), live_.end(), shares_it)) sessions_.erase(session);
  }

  const mq::QueueOptions options_;
  std::mutex guard_;
  Time now_{};
  std::int64_t last_number_ = 0;
  std::map<std::int64_t, Entry> live_;  // By number, which is the order of sending.
  std::map<std::int64_t, Entry> dead_;
  std::map<std::string, Hold> sessions_;
  std::map<std::string, Time> ids_;  // Until when each is remembered.
};

}  // namespace released
