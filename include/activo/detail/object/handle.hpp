// What a proxy is without its type: a counted reference to an object, and the way to send to it.
#pragma once

#include <memory>
#include <utility>

#include "activo/detail/object/continuation_call.hpp"
#include "activo/detail/object/object.hpp"
#include "activo/options.hpp"

namespace activo::detail {

class Handle {
 public:
  Handle() = default;
  // Takes over a proxy count that the object has already.
  explicit Handle(Object& object) noexcept : object_(&object) {
    if (!object.extras() || !object.extras()->capacity) direct_ = &host();
  }
  Handle(const Handle& other) noexcept : object_(other.object_), direct_(other.direct_) {
    if (object_) object_->add_proxy();
  }
  Handle(Handle&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)),
        direct_(std::exchange(other.direct_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    std::swap(direct_, other.direct_);
    return *this;
  }
  ~Handle() {
    if (object_ && object_->drop_proxy()) host().orphan(*object_);
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  Object& object() const noexcept { return *object_; }
  ObjectHost& host() const noexcept { return object_->host(); }

  // The scheduler, unless every call needs options because the object has a capacity. Having it
  // here keeps a sender off the object's memory, which the object's worker writes.
  Port* direct() const noexcept { return direct_; }

  template <class T, class V, class F>
  auto call_after(Ref<Value<V>> source, F fn) const {
    return ContinuationCall<Handle, T, V, F>::make(*this, std::move(source), std::move(fn));
  }

  // Only on the first handle, before it is shared.
  void configure(const ObjectOptions& options, PoolMembers* members = nullptr) {
    const ObjectSettings& settings = Access::inside(options);
    auto extras = std::make_unique<ObjectExtras>(*object_);
    extras->members = members;
    extras->name = settings.name;
    if (settings.capacity > 0) {
      extras->capacity =
          std::make_unique<CountedCapacity>(settings.capacity, settings.overflow, object_->place());
      direct_ = nullptr;
    }
    host().add_extras(std::move(extras));
  }

 private:
  Object* object_ = nullptr;
  Port* direct_ = nullptr;
};

}  // namespace activo::detail
