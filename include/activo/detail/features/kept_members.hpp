// Lends a pool's members from the time that a coroutine first keeps one. It is a gate with a slot
// for each member. A member that is kept gets only the turns of its own coroutines, one at a time.
// The caller holds the home's lock, except where MemberUse says otherwise.
//
// Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <list>
#include <memory>

#include "activo/detail/features/gate.hpp"
#include "activo/detail/features/pool_object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class KeptMembers final : public Gate<Unused> {
  using Base = Gate<Unused>;
  using Slot = typename Base::Slot;
  class Use;

  // Its holder is the oldest of its coroutines.
  struct Member final : Slot {
    Member(Base& of, Object& lent) noexcept
        : Slot(of, false, "a call on its own pool, which has no free instance"), instance(lent) {
      this->runner = &lent;
    }

    Object& instance;
    List<Use> uses;
    Ring<Message> resuming;  // They have come while the member was running.
  };

 public:
  // `is_running(i)` says whether a turn has that member now.
  template <class Instances, class IsRunning>
  KeptMembers(Object& pool, const Instances& instances, IsRunning is_running)
      : Base(members_id, pool) {
    for (Object* const instance : instances) {
      this->add(members_.emplace_back(*this, *instance));
      if (is_running(members_.size() - 1)) this->use(members_.back());
    }
  }

  // The member of the turn that `worker` is in. Null if that began before this feature was added.
  static Object* runner_of(const Context& worker) noexcept {
    const bool has_member = worker.permit && worker.permit->feature == members_id;
    return has_member ? &static_cast<Member*>(worker.permit)->instance : nullptr;
  }

  // `earlier` is the calling worker's member, if its turn began before this feature was added.
  MemberUse& keep(State& coroutine, const Context& worker, const Object* earlier) {
    Member& member = runner_of(worker) ? static_cast<Member&>(*worker.permit) : find(earlier);
    Use& added = *new Use{*this, member, coroutine};
    member.uses.push(added);
    member.holder = &member.uses.front()->coroutine;
    return added;
  }

 private:
  class Use final : public MemberUse, public Pooled<Use> {
   public:
    Use(KeptMembers& of, Member& kept, State& by) noexcept
        : member(kept), coroutine(by), pool_(of.object()) {}

    bool is_current() const noexcept override {
      return runner_of(pool_.port().context_of_caller()) == &member.instance;
    }

    void end() noexcept override {
      const Locked home{pool_};
      member.uses.erase(*this);
      member.holder = member.uses.front() ? &member.uses.front()->coroutine : nullptr;
      if (!member.holder) member.release(*home);
      delete this;
    }

    Member& member;
    State& coroutine;
    Use* next = nullptr;
    Use* previous = nullptr;

   private:
    Object& pool_;
  };

  // Null unless the message resumes a coroutine.
  static Member* member_of(Message& message) noexcept {
    MemberUse* use = nullptr;
    message.read_option(members_id, &use);
    return use ? &static_cast<Use*>(use)->member : nullptr;
  }

  ACTIVO_DETAIL_RARE Member& find(const Object* instance) noexcept {
    auto at = members_.begin();
    while (&at->instance != instance) ++at;
    return *at;
  }

  bool concerns(Message& message) const noexcept override { return !member_of(message); }

  // A coroutine needs its member even if the turn is off, since it is then unwound.
  void on_turn(Home& home, Turn& turn) noexcept override {
    Member* member = member_of(*turn.message);
    if (!member) {
      member = static_cast<Member*>(this->enter(home, turn));
      this->offer(home);
    } else if (std::exchange(member->is_in_turn, true)) {
      this->hold(*turn.message);
      return member->resuming.push_back(*std::exchange(turn.message, nullptr));
    } else {
      grant(*turn.context, *member);
    }
    if (member) turn.runner = turn.context->runner = &member->instance;
  }

  void after_turn(Home& home, const Turn* turn, Ran /*ran*/) noexcept override {
    auto* member = static_cast<Member*>(reclaim(*turn->context, members_id));
    if (!member && turn->runner != &this->object()) member = &find(turn->runner);
    this->leave(home, *turn, member);
    resume_first(home, member);
  }

  void resume_first(Home& home, Member* member) noexcept {
    Message* const first = member ? member->resuming.pop() : nullptr;
    if (first) this->let_go(*first), home.make_ready(*first);
  }

  void unlink(Home& home, Message& message) noexcept override {
    if (!member_of(message)) return Base::unlink(home, message);
    message.unlink();
    this->let_go(message);
  }

  std::list<Member> members_;
};

template <class Unused>
MemberUse& PoolObject<Unused>::keep_member(State& coroutine) {
  const Context& worker = port().context_of_caller();
  const Locked home{*this};
  if (!kept_) replace_lender(*home, worker);
  return static_cast<KeptMembers<Unused>*>(kept_)->keep(
      coroutine, worker, lent_by_worker_ ? members_[worker.worker] : worker.runner);
}

template <class Unused>
ACTIVO_DETAIL_RARE void PoolObject<Unused>::replace_lender(Home& home, const Context& worker) {
  Feature** at = &extras()->features;
  const auto& lender = static_cast<Lender&>(*extras()->find(lender_id));
  lent_by_worker_ = lender.lends_by_worker();
  auto made = std::make_unique<KeptMembers<Unused>>(*this, members_, [&](std::size_t i) {
    if (!lent_by_worker_) return !lender.is_idle(members_[i]);
    return i == worker.worker || (i < port().workers() && port().has_turn(i, *this));
  });
  kept_ = made.get();
  home.add_feature(*this, std::move(made));
  while (*at != &lender) at = &(*at)->next;
  delete std::exchange(*at, lender.next);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
