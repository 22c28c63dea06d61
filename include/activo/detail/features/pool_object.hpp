// A pool: an object that receives the messages but never runs them itself. It can have several
// turns at once, and lends each an idle member.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class PoolObject final : public Object {
 public:
  PoolObject(Port& scheduler, std::size_t count, std::string_view of) noexcept
      : Object(scheduler, count), class_name_(of) {}

  // Call this before the pool is shared. `make()` returns a new Instance.
  template <class Make>
  void add_members(Make make) {
    members_.reserve(width());
    while (members_.size() < width()) members_.push_back(make());
    Locked { *this } -> add_feature(*this, std::make_unique<Lender>(members_, port()));
  }

  // Whether the pool has the feature for keys. The release that sets it pairs with the acquire of a
  // later sender.
  Atomic<bool> has_keys{false};

 private:
  using Members = std::vector<Later<Object*, Unused>>;

  class Lender final : public Feature {
   public:
    // With a member for each worker thread, each always uses the member with its own index, and
    // they need not share a list. A scheduler with no threads can have several turns at once, by a
    // nested run_for().
    Lender(const Members& members, const Host& host)
        : Feature(members_id, host.has_threads() && members.size() >= host.workers()
                                  ? hears_turn
                                  : hears_turn | hears_end),
          idle_(members),
          count_(members.size()) {}

   private:
    void on_turn(Home& /*home*/, Turn& turn) noexcept override {
      turn.runner = idle_[(hears & hears_end) != 0 ? --count_ : turn.context->worker];
    }
    void after_turn(Home& /*home*/, const Turn* turn, Ran /*ran*/) noexcept override {
      if ((hears & hears_end) != 0) idle_[count_++] = turn->runner;
    }

    Members idle_;  // The member that ran last is used next, while its cache is warm.
    std::size_t count_;
  };

  void destroy_instance() noexcept override {
    for (Object* each : members_) {
      each->destroy_instance();
      each->release();
    }
  }
  std::string_view class_name() const noexcept override { return class_name_; }
  bool lends_turns() const noexcept override { return true; }

  const std::string_view class_name_;
  Members members_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
