// Futures of several futures. Cancelling such a future also cancels each input that has no other
// continuation. In no other case is an input cancelled.
#pragma once

#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

using Inputs = std::vector<Ref<State>>;

// A state with one link for each input.
template <class R>
class Join : public Value<R> {
 public:
  Link* input(std::size_t index) noexcept final {
    return index < links_.size() ? &links_[index] : nullptr;
  }

 protected:
  explicit Join(std::size_t count) : links_(count) {}

  void attach(Inputs inputs, Link::Fire fire) noexcept {
    const Deferral deferral;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      this->follow(links_[i], std::move(inputs[i]), fire);
    }
    // The state may have ended on another thread before all its links existed.
    if (this->ended()) cut_all();
  }

  // Ends the state and cuts the remaining links, so that a long-lived input does not pile them up.
  void finish(FutureState status) noexcept {
    this->end(status);
    cut_all();
  }

  // The input of `link` decides the outcome, unless another has been chosen. Relaxed is enough: an
  // input is chosen before it shows its end, so whoever ends a later one finds the choice made.
  void choose(const Link& link) noexcept {
    std::size_t expected = nobody;
    const auto index = static_cast<std::size_t>(&link - links_.data());
    chosen_.compare_exchange_strong(expected, index, std::memory_order_relaxed);
  }

  // The index of the input that decides, for a thread that has called choose() and has claimed the
  // state. If that input has yet to show its end, it is about to, and this waits for it.
  std::size_t await_chosen() noexcept {
    const std::size_t index = chosen_.load(std::memory_order_relaxed);
    const Ref<State> input = this->source_of(links_[index]);
    for (Yielder give_way; input && !input->ended();) give_way();
    return index;
  }

 private:
  static constexpr auto nobody = static_cast<std::size_t>(-1);

  void cut_all() noexcept {
    for (Link& link : links_) this->cut(link);
  }

  std::vector<Later<Link, R>> links_;
  Atomic<std::size_t> chosen_{nobody};
};

// `Gather` makes the result of inputs that have all succeeded.
template <class R, class Gather>
class All final : public Join<R>, public Pooled<All<R, Gather>> {
 public:
  All(const Inputs& inputs, Gather gather)
      : Join<R>(inputs.size()), inputs_(inputs), gather_(gather), left_(inputs.size() + 1) {}

  static Future<R> make(Inputs inputs, Gather gather) {
    Ref<All> all = make_ref<All>(inputs, gather);
    all->attach(std::move(inputs), &on_input);
    all->count_down();
    return future_of<R>(std::move(all));
  }

  bool withdraw() noexcept override {
    if (!this->claim_to_end()) return false;
    inputs_.clear();
    return true;
  }

  void on_input_ending(const Link& link, FutureState status) noexcept override {
    if (status != FutureState::succeeded) this->choose(link);
  }

 private:
  static void on_input(Link& link, Ref<State> input) noexcept {
    auto& self = static_cast<All&>(*link.owner);
    if (input->status() == FutureState::succeeded) {
      input = {};
      self.count_down();
    } else if (self.claim_to_end()) {
      const FutureState status = self.copy_error(*self.inputs_[self.await_chosen()]);
      self.inputs_.clear();
      input = {};
      self.finish(status);
    }
  }

  void count_down() noexcept {
    // This acq_rel pairs with itself, so the last thread to arrive sees the value of every input.
    if (left_.fetch_sub(1, std::memory_order_acq_rel) != 1 || !this->claim_to_end()) return;
    const FutureState status = this->store([&] { return gather_(inputs_); });
    inputs_.clear();
    this->end(status);
  }

  Inputs inputs_;  // Used only by the thread that has claimed the state.
  Gather gather_;
  // The inputs that have yet to succeed, plus one until all are attached.
  Atomic<std::size_t> left_;
};

ACTIVO_DETAIL_ON_USE
class Any final : public Join<Later<std::size_t, Unused>>, public Pooled<Any<Unused>> {
 public:
  explicit Any(std::size_t count) : Join<std::size_t>(count) {}

  static Future<std::size_t> make(Inputs inputs) {
    if (inputs.empty()) throw std::invalid_argument("activo::when_any: there are no futures");
    Ref<Any> any = make_ref<Any>(inputs.size());
    any->attach(std::move(inputs), &on_input);
    return future_of<std::size_t>(std::move(any));
  }

  bool needs_any_input() const noexcept override { return true; }
  void on_input_ending(const Link& link, FutureState /*status*/) noexcept override {
    this->choose(link);
  }

 private:
  static void on_input(Link& link, Ref<State> input) noexcept {
    input = {};
    auto& self = static_cast<Any&>(*link.owner);
    if (self.claim_to_end()) self.finish(self.store([&] { return self.await_chosen(); }));
  }
};

template <class T>
Inputs inputs_of(std::vector<Future<T>>& futures) {
  Inputs inputs;
  inputs.reserve(futures.size());
  for (Future<T>& future : futures) inputs.emplace_back(std::move(Access::inside(future)));
  return inputs;
}

template <class... Ts>
Inputs inputs_of(Future<Ts>&... futures) {
  Inputs inputs;
  (inputs.emplace_back(std::move(Access::inside(futures))), ...);
  return inputs;
}

template <class T>
Stored<T> value_of(const Ref<State>& input) {
  return static_cast<Value<T>&>(*input).copy_or_take();
}

}  // namespace detail

/// Returns a Future<std::vector<T>> of the values in the order given, or a Future<void>. That
/// future fails or is cancelled as soon as one input does, and the other inputs run on. Values that
/// cannot be copied are taken from their futures.
template <class T>
auto when_all(std::vector<Future<T>> futures) {
  const auto gather = []([[maybe_unused]] const detail::Inputs& inputs) {
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(inputs.size());
      for (const auto& input : inputs) values.push_back(detail::value_of<T>(input));
      return values;
    }
  };
  using R = decltype(gather({}));
  return detail::All<R, decltype(gather)>::make(detail::inputs_of(futures), gather);
}

/// The same for futures of different types, with a tuple as the result. A Future<void> gives a
/// std::monostate.
template <class... Ts>
Future<std::tuple<detail::Stored<Ts>...>> when_all(Future<Ts>... futures) {
  using R = std::tuple<detail::Stored<Ts>...>;
  const auto gather = [](const detail::Inputs& inputs) {
    [[maybe_unused]] auto next = inputs.begin();
    return R{detail::value_of<Ts>(*next++)...};
  };
  return detail::All<R, decltype(gather)>::make(detail::inputs_of(futures...), gather);
}

/// Returns the index of the first future to end, in whichever way. Throws std::invalid_argument if
/// there are no futures.
template <class T>
Future<std::size_t> when_any(std::vector<Future<T>> futures) {
  return detail::Any<detail::Later<void, T>>::make(detail::inputs_of(futures));
}

template <class T, class... Ts>
Future<std::size_t> when_any(Future<T> first, Future<Ts>... others) {
  return detail::Any<detail::Later<void, T>>::make(detail::inputs_of(first, others...));
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
