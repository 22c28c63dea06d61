// A pool: an object that receives the messages but never runs them itself. It can have several
// turns at once, and lends each an idle member.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "activo/detail/features/lending.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class PoolObject final : public Lending {
 public:
  PoolObject(Port& scheduler, std::size_t count, std::string_view of) noexcept
      : Lending(scheduler, count), class_name_(of) {}

  // Call this before the pool is shared. `make()` returns a new Instance.
  template <class Make>
  void add_members(Make make) {
    members_.reserve(width());
    while (members_.size() < width()) members_.push_back(make());
    Locked { *this } -> add_feature(*this, std::make_unique<Lender>(members_, *this, port()));
    extras()->has_permits = true;
  }

  // Whether the pool has the feature for keys. The release that sets it pairs with the acquire of a
  // later sender.
  Atomic<bool> has_keys{false};

 private:
  using Members = std::vector<Later<Object*, Unused>>;

  // Lends the members until a coroutine keeps one.
  class Lender final : public Feature {
   public:
    // With a member for each worker thread, each always uses the member with its own index, and
    // they need not share a list. A scheduler with no threads can have several turns at once, by a
    // nested run_for().
    Lender(const Members& members, const Object& pool, const Host& host)
        : Feature(lender_id, host.has_threads() && members.size() >= host.workers()
                                 ? hears_turn
                                 : hears_turn | hears_end),
          pool_(pool),
          idle_(members),
          count_(members.size()) {}

    bool lends_by_worker() const noexcept { return (hears & hears_end) == 0; }

    bool is_idle(const Object* member) const noexcept {
      const auto end = idle_.begin() + static_cast<std::ptrdiff_t>(count_);
      return std::find(idle_.begin(), end, member) != end;
    }

   private:
    void on_turn(Home& /*home*/, Turn& turn) noexcept override {
      turn.runner = turn.context->runner =
          idle_[lends_by_worker() ? turn.context->worker : --count_];
    }

    void after_turn(Home& /*home*/, const Turn* turn, Ran /*ran*/) noexcept override {
      if (!lends_by_worker() && turn->runner != &pool_) idle_[count_++] = turn->runner;
    }

    // It stays the runner of a turn whose message an earlier feature has held.
    const Object& pool_;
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
  // These two are in kept_members.hpp.
  MemberUse& keep_member(State& coroutine) override;
  void replace_lender(Home& home, const Context& worker);

  const std::string_view class_name_;
  Members members_;

  // Under the home's lock.
  Feature* kept_ = nullptr;      // KeptMembers, once that has been added.
  bool lent_by_worker_ = false;  // How the turns got their members until then.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
