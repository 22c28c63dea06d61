// Runs the workloads on CAF 0.17. Each object is an event-based actor, and each of its methods is
// an ordinary message: an atom, and then the typed arguments.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <caf/all.hpp>

#include "stage.hpp"

namespace bench::talking {

// The actor that this thread is running. Sending through it keeps the receiver on this worker.
inline thread_local caf::event_based_actor* running_actor = nullptr;

// The atom for a method is its place in its class's list.
template <auto Method, auto... Listed>
constexpr caf::atom_value atom_among(Methods<Listed...>) {
  std::uint64_t place = 1;
  static_cast<void>(
      ((std::is_same_v<Methods<Method>, Methods<Listed>> || (++place, false)) || ...));
  return static_cast<caf::atom_value>(place);
}

template <class Member, class T>
typename T::Messages messages_beside(Member T::*);

template <auto Method>
inline constexpr caf::atom_value atom_of = atom_among<Method>(decltype(messages_beside(Method)){});

template <class T>
class Actor : public caf::event_based_actor {
 public:
  template <class... Args>
  explicit Actor(caf::actor_config& config, Args&&... args)
      : caf::event_based_actor{config}, object{std::forward<Args>(args)...} {}

  caf::behavior make_behavior() override { return handlers(typename T::Messages{}); }

  T object;

 private:
  template <auto... Method>
  caf::behavior handlers(Methods<Method...>) {
    return {handler<Method>(Method)...};
  }

  template <auto Method, class Result, class... Args>
  auto handler(Result (T::*)(Args...)) {
    return [this](caf::atom_constant<atom_of<Method>>, const Args&... args) {
      running_actor = this;
      return (object.*Method)(args...);
    };
  }

  template <auto Method, class Result, class... Args>
  auto handler(Result (T::*)(Args...) const) {
    return handler<Method>(static_cast<Result (T::*)(Args...)>(nullptr));
  }
};

class CafRuntime {
 public:
  template <class T>
  using Ref = caf::actor;

  explicit CafRuntime(std::size_t workers) : settings_{workers} {}

  // With lazy_init an actor is first scheduled by its first message.
  template <class T, class... Args>
  caf::actor make(Args&&... args) {
    if (running_actor) {
      return running_actor->spawn<Actor<T>, caf::lazy_init>(std::forward<Args>(args)...);
    }
    return made_outside_.emplace_back(
        system_.spawn<Actor<T>, caf::lazy_init>(std::forward<Args>(args)...));
  }

  template <auto Method, class... Args>
  static void send(const caf::actor& to, const Args&... args) {
    if (running_actor) return running_actor->send(to, caf::atom_value{atom_of<Method>}, args...);
    caf::anon_send(to, caf::atom_value{atom_of<Method>}, args...);
  }

  template <auto Method, auto Reply>
  static void ask(const caf::actor& to, const caf::actor& /*own*/, long argument) {
    running_actor->request(to, caf::infinite, caf::atom_value{atom_of<Method>}, argument)
        .then([asker = running_as(Reply)](long result) {
          running_actor = asker;
          (asker->object.*Reply)(result);
        });
  }

  // The actors that others made end by themselves, once nothing refers to them.
  void stop() {
    for (const caf::actor& actor : made_outside_) {
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
    }
    system_.await_all_actors_done();
  }

 private:
  struct Settings : caf::actor_system_config {
    explicit Settings(std::size_t workers) { set("scheduler.max-threads", workers); }
  };

  template <class Member, class T>
  static Actor<T>* running_as(Member T::*) {
    return static_cast<Actor<T>*>(running_actor);
  }

  Settings settings_;
  caf::actor_system system_{settings_};
  std::vector<caf::actor> made_outside_;
};

}  // namespace bench::talking
