// A pool as the scheduler sees it: the object that has the messages, its members, and the lines of
// calls that share a key.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A call's place in the line of its key.
struct PlaceInLine {
  MessageOptions& options;
  PlaceInLine* next = nullptr;
  bool is_behind = false;     // An earlier call with its key has not ended.
  bool is_held_back = false;  // The call is due, and waits only in its line.
};

// A key that has a call under way. That call has the key until its turn and its flight are over.
struct Line {
  Chain<PlaceInLine> later{};  // In the order sent.
  State* in_flight = nullptr;
  bool has_had_turn = false;
};
using Lines = std::map<std::size_t, Line>;

class KeyedOptions final : public MessageOptions, public Pooled<KeyedOptions> {
 public:
  // The sender allocates the map node for the key's line, so that the scheduler never has to
  // allocate under its lock.
  KeyedOptions(Target& pool, std::size_t hash)
      : MessageOptions(pool), key(hash), spare(Lines{{key, {}}}.extract(key)) {
    keyed = true;
  }

  const std::size_t key;

  // Under the lock of the pool's home queue.
  Lines::node_type spare;
  Lines::iterator line;
  PlaceInLine place{*this};
};

class PoolObject final : public Object, public PoolMembers {
 public:
  PoolObject(ObjectHost& scheduler, std::size_t count, std::string_view of) noexcept
      : Object(scheduler, count), class_name_(of) {}

  // Call this before the pool is shared. `make()` returns a new Instance.
  template <class Make>
  void add_members(Make make) {
    members_.reserve(width());
    idle_.reserve(width());
    serving_.resize(width(), lines_.end());
    while (members_.size() < width()) {
      idle_.push_back(members_.size());
      members_.push_back(make());
    }
  }

 private:
  static KeyedOptions& keyed(MessageOptions& options) noexcept {
    return static_cast<KeyedOptions&>(options);
  }

  // If this is true, each worker always uses the member with its own index, so the workers need not
  // share a list of idle members. A scheduler with one worker does use the list, because a nested
  // run_for() gives that worker several turns at once.
  bool has_member_for_each_worker() const noexcept { return one_for_each_; }

  void destroy_instance() noexcept override {
    for (Object* each : members_) {
      each->destroy_instance();
      each->release();
    }
  }

  std::string_view class_name() const noexcept override { return class_name_; }

  std::unique_ptr<MessageOptions> make_keyed(std::size_t key) override {
    return std::make_unique<KeyedOptions>(*this, key);
  }

  void line_up(MessageOptions& options) noexcept override {
    KeyedOptions& call = keyed(options);
    const auto added = lines_.insert(std::move(call.spare));
    call.line = added.position;
    call.place.is_behind = !added.inserted;
    if (call.place.is_behind) call.line->second.later.push(call.place), ++backlog_;
  }

  bool holds_back(MessageOptions& options) noexcept override {
    PlaceInLine& place = keyed(options).place;
    return place.is_held_back = place.is_behind;
  }

  Member lend(Message& message, std::size_t worker) noexcept override {
    const std::size_t index = has_member_for_each_worker() ? worker : idle_.back();
    if (!has_member_for_each_worker()) idle_.pop_back();
    MessageOptions* const options = message.options();
    if (!options || !options->keyed) return {members_[index], index, nullptr};
    serving_[index] = keyed(*options).line;
    return {members_[index], index, &serving_[index]->second};
  }

  Message* take_back(std::size_t index) noexcept override {
    if (!has_member_for_each_worker()) idle_.push_back(index);
    if (serving_[index] == lines_.end()) return nullptr;
    const auto line = std::exchange(serving_[index], lines_.end());
    line->second.has_had_turn = true;
    return line->second.in_flight ? nullptr : advance(line);
  }

  void keep_key(MessageOptions& options, State& call) noexcept override {
    keyed(options).line->second.in_flight = &call;
  }

  Message* release_key(MessageOptions& options) noexcept override {
    const auto line = keyed(options).line;
    line->second.in_flight = nullptr;
    return line->second.has_had_turn ? advance(line) : nullptr;
  }

  // A call that has not been admitted yet will be behind any that has its key.
  KeyLine line_of(MessageOptions& options) noexcept override {
    const KeyedOptions& call = keyed(options);
    const auto line = lines_.find(call.key);
    const bool is_unsent = options.where == MessageOptions::Where::unsent;
    if (line == lines_.end() || options.has_ended || !(is_unsent || call.place.is_behind))
      return {};
    return {&line->second, line->second.in_flight};
  }

  void find_lines_with(std::size_t count, KeyLines& found) override {
    if (backlog_ < count) return;
    std::size_t waiting = 0;
    for (auto& [key, line] : lines_) {
      const std::size_t before = waiting;
      for (const PlaceInLine* at = line.later.front(); at; at = at->next) {
        if (!at->options.has_ended) ++waiting;
      }
      if (waiting > before) found.add(&line, line.in_flight);
    }
    if (waiting < count) found.all.clear();
  }

  bool has_backlog() const noexcept override { return backlog_ > 0; }

  Message* pass_over(MessageOptions& options) noexcept override {
    return advance(keyed(options).line);
  }

  std::size_t take_ended(Chain<Message>& ended) noexcept override {
    std::size_t kept = 0;
    for (auto& [key, line] : lines_) {
      for (Chain<PlaceInLine> all = std::exchange(line.later, {});
           PlaceInLine* const place = all.pop();) {
        if (place->is_held_back && place->options.has_ended) {
          ended.push(*place->options.message);
          --backlog_;
        } else {
          line.later.push(*place);
          ++kept;
        }
      }
    }
    return kept;
  }

  // Call this when the first call of the line has ended. Returns the next call, if that was held
  // back.
  Message* advance(Lines::iterator line) noexcept {
    PlaceInLine* const second = line->second.later.pop();
    if (!second) {
      lines_.erase(line);
      return nullptr;
    }
    --backlog_;
    line->second.has_had_turn = second->is_behind = false;
    return second->is_held_back ? second->options.message : nullptr;
  }

  // The fields below start on a new cache line, because each turn writes the fields of Object.
  alignas(cache_line) std::string_view class_name_;
  const bool one_for_each_ = host().workers() > 1 && width() >= host().workers();
  std::vector<Object*> members_;
  // The idle members. The member that ran last is used next, while its cache is warm.
  std::vector<std::size_t> idle_;
  std::vector<Lines::iterator> serving_;  // For each member, the line of its message.
  Lines lines_;
  std::size_t backlog_ = 0;  // How many calls are behind another.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
