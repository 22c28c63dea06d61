// replace(key): a call that cancels the earlier one with its key. The object's Capacity admits it,
// since it may take over that call's slot.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "activo/detail/features/capacity.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class LatestCalls final : public Replaceable {
 public:
  static Replaceable& of(Home& home, Object& object) {
    const Extras& extras = *object.extras();
    if (!extras.find(replace_id)) home.add_feature(object, std::make_unique<LatestCalls>());
    return static_cast<Replaceable&>(*extras.find(replace_id));
  }

 private:
  Message*& latest(std::uint64_t key) override { return calls_[key]; }

  void forget(std::uint64_t key) noexcept override {
    calls_.erase(key);
    // A hash table never shrinks, so a burst of keys would leave its buckets behind.
    constexpr std::size_t kept_buckets = 64;
    if (calls_.empty() && calls_.bucket_count() > kept_buckets) calls_ = decltype(calls_){};
  }

  void on_leave(Home& /*home*/, Message& call, bool /*starts*/) noexcept override {
    const Option* const option = option_of(call);
    const auto found = option ? calls_.find(option->key) : calls_.end();
    if (found != calls_.end() && found->second == &call) forget(option->key);
  }

  std::unordered_map<std::uint64_t, Later<Message*, Unused>> calls_;
};

template <class Base>
class WithReplace : public Base {
 public:
  bool send_replacing(Route& route, unsigned how) noexcept {
    return Capacity<Later<void, Base>>::send_via(route, *this, how);
  }

 protected:
  template <class Given>
  WithReplace(Object* to, const Host* host, Given& options)
      : Base(to, host, options),
        option_{options.values.replace_key, &LatestCalls<Later<void, Base>>::of} {}
  ~WithReplace() = default;

  void read_option(FeatureId feature, void* out) noexcept override {
    if (feature != replace_id) return Base::read_option(feature, out);
    *static_cast<Replaceable::Option**>(out) = &option_;
  }

 private:
  Replaceable::Option option_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
