// What a proxy is without its type: a counted reference to an object, and the way to send to it.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "activo/detail/call/continuation_call.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Handle {
 public:
  Handle() = default;
  // Takes over one count of the object's proxies, which the caller has added already.
  Handle(Object& object, Route& route) noexcept : object_(&object), route_(&route) {}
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
  ACTIVO_DETAIL_INLINE ~Handle() {
    if (object_ && object_->drop_proxy()) object_->port().orphan(*object_);
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  Object* get() const noexcept { return object_; }
  Object& object() const noexcept { return *object_; }

  // Storing this in the handle keeps a sender from reading the object's memory, which the object's
  // worker writes.
  Route& route() const noexcept { return *route_; }
  void set_route(Route& route) noexcept { route_ = &route; }

  // Matches WeakHandle::lock(), so that ContinuationCall can use either kind of handle.
  Handle lock() && noexcept { return std::move(*this); }

  template <RunsOn When, class T, class R, class V, class F>
  ACTIVO_DETAIL_INLINE auto call_after(Ref<Value<V>>&& source, F fn) const {
    return ContinuationCall<Handle, When, T, V, R, F>::make(*this, std::move(source),
                                                            std::move(fn));
  }

 private:
  Object* object_ = nullptr;
  Route* route_ = nullptr;
};

// Implements this_call::self(). The markers of two libraries can only be told to be for one class
// by its name and size. Within a library, two markers are two classes, whatever their names.
ACTIVO_DETAIL_ON_USE
Handle handle_to_self(const ClassMarker& marker, std::string_view name) {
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
  return Handle{*object, object->route()};
}

// What a weak proxy is without its type. It keeps the object's memory, but not the instance.
class WeakHandle {
 public:
  WeakHandle() = default;
  explicit WeakHandle(const Handle& strong) noexcept
      : object_(Ref<Object>::share(strong.get())), route_(&strong.route()) {}

  Object* get() const noexcept { return object_.get(); }
  Route& route() const noexcept { return *route_; }
  void set_route(Route& route) noexcept { route_ = &route; }

  // Empty once the last proxy is gone.
  Handle lock() const noexcept {
    return object_ && object_->add_proxy_unless_none() ? Handle{*object_, *route_} : Handle{};
  }

  template <RunsOn When, class T, class R, class V, class F>
  auto call_after(Ref<Value<V>>&& source, F fn) const {
    return ContinuationCall<WeakHandle, When, T, V, R, F>::make(*this, std::move(source),
                                                                std::move(fn));
  }

 private:
  Ref<Object> object_;
  Route* route_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
