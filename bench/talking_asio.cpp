// Objects that talk to each other on Asio: one io_context, and a strand for each object.
#include <memory>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/strand.hpp>

#include "talking/suite.hpp"

namespace bench {
namespace {

using Executor = asio::io_context::executor_type;

template <class T>
struct Stranded {
  template <class... Args>
  explicit Stranded(const Executor& executor, Args&&... args)
      : strand{executor}, object{std::forward<Args>(args)...} {}
  asio::strand<Executor> strand;
  T object;
};

// Which of the strand's own members sends the messages. They are faster than the free functions.
enum class Via { defer, post };

template <Via How>
class AsioRuntime {
 public:
  template <class T>
  using Ref = std::shared_ptr<Stranded<T>>;

  explicit AsioRuntime(std::size_t workers) : context_{static_cast<int>(workers)} {
    while (threads_.size() < workers) threads_.emplace_back([this] { context_.run(); });
  }

  template <class T, class... Args>
  Ref<T> make(Args&&... args) {
    return std::make_shared<Stranded<T>>(context_.get_executor(), std::forward<Args>(args)...);
  }

  // A message holds a plain pointer to its object, so sending counts no reference.
  template <auto Method, class T, class... Args>
  static void send(const Ref<T>& to, const Args&... args) {
    submit(*to, [object = &to->object, copies = std::tuple{args...}]() mutable {
      std::apply([object](Args&... each) { (object->*Method)(std::move(each)...); }, copies);
    });
  }

  template <auto Method, auto Reply, class T, class Own>
  static void ask(const Ref<T>& to, const Ref<Own>& own, long argument) {
    submit(*to, [object = &to->object, asker = own.get(), argument] {
      submit(*asker,
             [asker, result = (object->*Method)(argument)] { (asker->object.*Reply)(result); });
    });
  }

  void stop() {
    work_.reset();
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  template <class T, class Handler>
  static void submit(const Stranded<T>& to, Handler handler) {
    if constexpr (How == Via::defer) {
      to.strand.defer(std::move(handler), std::allocator<void>{});
    } else {
      to.strand.post(std::move(handler), std::allocator<void>{});
    }
  }

  asio::io_context context_;
  asio::executor_work_guard<Executor> work_{context_.get_executor()};
  std::vector<std::thread> threads_;
};

const bool added = talking::add_suite<AsioRuntime<Via::defer>>("asio") &&
                   talking::add_suite<AsioRuntime<Via::post>>("asio_post");

}  // namespace
}  // namespace bench
