// A pool as the scheduler sees it: the object that has the queue, its members, and the lines of
// calls that share a key.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/detail/object/handle.hpp"

namespace activo::detail {

class KeyedOptions;

// For each key that has a call in the queue or running, the later calls in the order sent.
using Lines = std::map<std::size_t, Chain<KeyedOptions>>;

class KeyedOptions final : public MessageOptions, public Pooled<KeyedOptions> {
 public:
  // The sender allocates the line that it may need, so that the scheduler never has to.
  KeyedOptions(Object& pool, std::size_t key)
      : MessageOptions(pool), spare(Lines{{key, {}}}.extract(key)) {
    keyed = true;
  }

  // Under the scheduler's lock.
  Lines::node_type spare;
  Lines::iterator line;
  KeyedOptions* next = nullptr;
  bool is_behind = false;
  bool is_held_back = false;  // Only its line has it.
};

template <class T>
struct KeyedTermsFor {
  static std::unique_ptr<MessageOptions> make(Object& pool, std::size_t key) {
    return std::make_unique<KeyedOptions>(pool, key);
  }
};

class PoolObject final : public Object, public PoolMembers {
 public:
  PoolObject(Host& scheduler, std::string_view of) noexcept : Object(scheduler), class_name_(of) {}

  // Before the pool is shared. `make()` returns a new Instance.
  template <class Make>
  void hire(std::size_t count, Make make) {
    members_.reserve(count);
    idle_.reserve(count);
    while (members_.size() < count) {
      Object& member = *members_.emplace_back(make());
      idle_.push_back(&member);
      auto extras = std::make_unique<ObjectExtras>(member);
      extras->crew = this;
      member.set_annex(std::move(extras));
    }
    serving_.resize(host().workers());
  }

 private:
  void destroy_instance() noexcept override {
    for (Object* member : members_) {
      member->destroy_instance();
      member->release();
    }
  }

  std::string_view class_name() const noexcept override { return class_name_; }
  std::size_t width() const noexcept override { return members_.size(); }

  Object& pool() noexcept override { return *this; }
  bool has_idle() const noexcept override { return !idle_.empty(); }
  bool all_idle() const noexcept override { return idle_.size() == members_.size(); }

  void line_up(MessageOptions& terms) noexcept override {
    auto& call = static_cast<KeyedOptions&>(terms);
    const auto added = lines_.insert(std::move(call.spare));
    call.line = added.position;
    call.is_behind = !added.inserted;
    if (call.is_behind) call.line->second.push(call);
  }

  bool holds_back(MessageOptions& terms) noexcept override {
    auto& call = static_cast<KeyedOptions&>(terms);
    return call.is_held_back = call.is_behind;
  }

  Object& lend(Message& message, std::size_t by) noexcept override {
    const MessageOptions* const terms = message.options();
    serving_[by] =
        terms && terms->keyed ? static_cast<const KeyedOptions*>(terms)->line : lines_.end();
    Object& member = *idle_.back();
    idle_.pop_back();
    return member;
  }

  Message* take_back(Object& member, std::size_t by) noexcept override {
    idle_.push_back(&member);
    if (serving_[by] == lines_.end()) return nullptr;
    KeyedOptions* const call = serving_[by]->second.pop();
    if (!call) {
      lines_.erase(serving_[by]);
      return nullptr;
    }
    call->is_behind = false;
    return call->is_held_back ? call->message : nullptr;
  }

  std::string_view class_name_;
  std::vector<Object*> members_;
  std::vector<Object*> idle_;             // The last to have run is next, while its cache is warm.
  std::vector<Lines::iterator> serving_;  // For each worker, the line of its message.
  Lines lines_;
};

}  // namespace activo::detail
