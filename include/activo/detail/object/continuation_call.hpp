// future.then(proxy, fn): a call that is sent once its source has succeeded.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/message/call.hpp"
#include "activo/detail/object/instance.hpp"
#include "activo/detail/object/make_options.hpp"

namespace activo::detail {

// The callable of then(proxy, fn).
template <class T, class V, class F>
struct BoundToValue {
  BoundToValue(F&& callable, Ref<State>& arriving) : fn(std::move(callable)), source(arriving) {}

  ContinuationResult<V, F, T> operator()(T& object) {
    value = std::move(source);
    return static_cast<ContinuationResult<V, F, T>>(
        invoke_with_value(static_cast<Value<V>&>(*value), fn, object));
  }

  F fn;
  Ref<State>& source;
  Ref<State> value;  // Dies with the callable.
};

// `Handle` is what a proxy holds.
template <class Handle, class T, class V, class F>
class ContinuationCall final
    : public BasicCall<Instance<T>, ContinuationResult<V, F, T>, BoundToValue<T, V, F>>,
      public Pooled<ContinuationCall<Handle, T, V, F>> {
  using Base = BasicCall<Instance<T>, ContinuationResult<V, F, T>, BoundToValue<T, V, F>>;

 public:
  ContinuationCall(const Handle& target, std::unique_ptr<MessageOptions> traced, F&& fn)
      : Base(State::Hold::one, std::move(fn), source_), target_(target) {
    this->port = &target.host();
    if (traced) {
      this->address(std::move(traced), Priority::normal);
    } else {
      this->address(target.object(), Priority::normal);
    }
  }

  static auto make(const Handle& target, Ref<State> source, F fn) {
    std::unique_ptr<MessageOptions> traced{
        target.host().is_traced() ? new_plain_options(target.object()) : nullptr};
    auto call = make_ref<ContinuationCall>(target, std::move(traced), std::move(fn));
    call->follow_from_start(call->link_, std::move(source), &on_source);
    return future_of<typename Base::Result>(std::move(call));
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : Base::input(index - 1);
  }

  bool withdraw() noexcept override {
    if (!Base::withdraw()) return false;
    take_target();
    return true;
  }

  void dispose() noexcept override {
    source_ = {};
    Base::dispose();
  }

 private:
  // The source and cancel() race for the proxy. Relaxed: only the winner touches it.
  Handle take_target() noexcept {
    return target_taken_.exchange(true, std::memory_order_relaxed) ? Handle{} : std::move(target_);
  }

  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<ContinuationCall&>(*link.owner);
    const Handle target = self.take_target();
    if (!target) return;
    if (source->phase() != FutureState::succeeded) {
      std::exception_ptr error = source->error();
      source = {};
      return self.abort(std::exchange(error, nullptr));
    }
    self.source_ = std::move(source);
    self.hold();
    if (!target.host().send(self)) self.discard(make_error<Stopped>());
  }

  Ref<State> source_;  // For whoever has the message.
  Handle target_;
  Atomic<bool> target_taken_{false};
  Link link_;
};

}  // namespace activo::detail
