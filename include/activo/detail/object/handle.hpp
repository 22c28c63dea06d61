// What a proxy is without its type: a counted reference to an object, and the way to send to it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "activo/detail/object/continuation_call.hpp"
#include "activo/detail/object/object.hpp"
#include "activo/detail/object/objects_end.hpp"
#include "activo/detail/object/offer.hpp"
#include "activo/options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Handle {
 public:
  Handle() = default;
  // Takes over one count of the object's proxies, which the caller has added already.
  explicit Handle(Object& object, const View* view = nullptr) noexcept : object_(&object) {
    set_view(view);
  }
  Handle(const Handle& other) noexcept : object_(other.object_), route_(other.route_) {
    if (object_) object_->add_proxy();
  }
  Handle(Handle&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)), route_(other.route_) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    std::swap(route_, other.route_);
    return *this;
  }
  ~Handle() {
    if (object_ && object_->drop_proxy()) host().orphan(*object_);
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  Object* get() const noexcept { return object_; }
  Object& object() const noexcept { return *object_; }
  ObjectHost& host() const noexcept { return object_->host(); }

  // Whether a call can do without MessageOptions. A call needs them if the handle has a View, or if
  // the object has a capacity or a strategy of its own.
  bool is_direct() const noexcept { return (route_ & indirect) == 0; }
  // The handle must be direct. Storing the scheduler in the handle keeps a sender from reading the
  // object's memory, which the object's worker writes.
  Port& port() const noexcept {
    return *reinterpret_cast<Port*>(route_);  // NOLINT(performance-no-int-to-ptr)
  }
  bool needs_options() const noexcept { return !is_direct() || port().is_traced(); }

  const View* view() const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return is_direct() ? nullptr : reinterpret_cast<const View*>(route_ - indirect);
  }

  void set_view(const View* view) noexcept {
    const ObjectExtras* const extras = object_->extras();
    route_ = view || (extras && (extras->settings.capacity > 0 || extras->own_order))
                 ? reinterpret_cast<std::uintptr_t>(view) + indirect
                 : reinterpret_cast<std::uintptr_t>(static_cast<Port*>(&host()));
  }

  // Matches WeakHandle::lock(), so that ContinuationCall can use either kind of handle.
  Handle lock() && noexcept { return std::move(*this); }

  template <RunsOn When, class T, class R, class V, class F>
  auto call_after(Ref<Value<V>> source, F fn) const {
    return ContinuationCall<Handle, When, T, V, R, F>::make(*this, std::move(source),
                                                            std::move(fn));
  }

  static std::unique_ptr<ObjectExtras> extras_for(Object& object, const ObjectOptions& options,
                                                  PoolMembers* members) {
    auto extras = std::make_unique<ObjectExtras>(object);
    extras->members = members;
    extras->settings = Access::inside(options);
    if (const auto strategy = std::exchange(extras->settings.strategy, std::nullopt)) {
      extras->own_order = std::make_unique<OwnOrder>(*strategy);
    }
    if (extras->settings.capacity > 0) extras->send_within_capacity = &Offer::send;
    extras->is_plain = extras->has_plain_settings();
    return extras;
  }

  // Call this only on an object's first handle, before that handle is shared.
  void configure(const ObjectOptions& options, PoolMembers* members = nullptr) {
    host().add_extras(extras_for(*object_, options, members));
    set_view(nullptr);
  }

  Future<void> shut_down(Shutdown how) const {
    if (!object_->extras()) add_extras(*object_);
    auto destroyed = make_ref<ObjectsEnd>(*object_);
    return future_of(host().close(*object_, phase_for(how), std::move(destroyed)));
  }

  static Phase phase_for(Shutdown how) noexcept {
    return how == Shutdown::finish  ? Phase::finishing
           : how == Shutdown::drain ? Phase::draining
                                    : Phase::cancelling;
  }

 private:
  static constexpr std::uintptr_t indirect = 1;

  Object* object_ = nullptr;
  // The Port, or else the View (which may be null) plus `indirect`. One word keeps a proxy small.
  std::uintptr_t route_ = 0;
};

// Implements this_call::self(). The markers of two libraries can only be told to be for one class
// by its name and size. Within a library, two markers are two classes, whatever their names.
inline Handle handle_to_self(const ClassMarker& marker, std::string_view name) {
  Object* const object = running_object();
  if (!object || object->dead) {
    throw_misuse(
        "activo::this_call::self: no object's call, step or asynchronous constructor is running "
        "here");
  }
  if (!object->class_marker()) {
    throw_misuse("activo::this_call::self: a pool's instance or a servant has no proxy of its own");
  }
  const ClassMarker& own = *object->class_marker();
  const bool is_twin = own.library != marker.library && own.size == marker.size &&
                       object->class_name() == name &&
                       name.find("anonymous") == std::string_view::npos;
  if (&own != &marker && !is_twin) {
    throw std::logic_error(
        "activo::this_call::self: the running object is a " + std::string{object->class_name()} +
        (object->class_name() == name ? ", but not this " : ", not a ") + std::string{name});
  }
  object->add_proxy_to_self();
  return Handle{*object};
}

// What a weak proxy is without its type. It keeps the object's memory, but not the instance.
class WeakHandle {
 public:
  WeakHandle() = default;
  explicit WeakHandle(const Handle& strong) noexcept
      : object_(Ref<Object>::share(strong.get())), view_(strong.view()) {}

  Object* get() const noexcept { return object_.get(); }
  const View* view() const noexcept { return view_; }
  void set_view(const View* view) noexcept { view_ = view; }
  // A continuation on a weak proxy needs MessageOptions, because those keep the object's memory.
  static bool needs_options() noexcept { return true; }

  // Empty once the last proxy is gone.
  Handle lock() const noexcept {
    return object_ && object_->add_proxy_unless_none() ? Handle{*object_, view_} : Handle{};
  }

  template <RunsOn When, class T, class R, class V, class F>
  auto call_after(Ref<Value<V>> source, F fn) const {
    return ContinuationCall<WeakHandle, When, T, V, R, F>::make(*this, std::move(source),
                                                                std::move(fn));
  }

 private:
  Ref<Object> object_;
  const View* view_ = nullptr;
};

// Turns a handle to Derived into one to Base.
template <class Base, class Derived, class AnyHandle>
AnyHandle as_base(AnyHandle handle) {
  if (handle.get()) handle.set_view(view_as<Base, Derived>(*handle.get(), handle.view()));
  return handle;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
