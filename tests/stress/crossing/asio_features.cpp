// as_future and async_get, where Asio is installed.
#include <exception>
#include <memory>

#include "stress/crossing/play.hpp"

#if __has_include(<asio/cancellation_signal.hpp>) && !defined(ACTIVO_DETAIL_SYNC)
#include <activo/asio.hpp>
#include <asio/bind_executor.hpp>
#include <asio/io_context.hpp>
#ifdef __cpp_impl_coroutine
#include <activo/coroutine.hpp>
#endif

namespace crossing {
namespace {

// The far scheduler polls the io_context, so that a play can wait for it to be idle.
class Loop {
 public:
  Future<void> hop(const Play& play) {
    Future<void> operation = asio::post(io_, as_future);
    poll_soon(play);
    return operation;
  }

  Future<long> fetch(const Play& play, long result) {
    Promise<long> promise;
    Future<long> future = promise.future();
    auto handler = [promise = std::move(promise), result](const std::exception_ptr& error, long) {
      expect(!error, "async_get hands over a success");
      promise.set_value(result);
    };
    const Future<long> call = play.call_elsewhere();
    async_get(call, asio::bind_executor(io_, std::move(handler)));
    call.finally(Callback{[this, &play] { poll_soon(play); }});
    return future;
  }

  // Succeeds with the error that async_get has handed over for `source`, if any.
  Future<std::exception_ptr> fetch_error(const Play& play, const Future<long>& source) {
    Promise<std::exception_ptr> promise;
    Future<std::exception_ptr> future = promise.future();
    auto handler = [promise = std::move(promise)](const std::exception_ptr& error, long) {
      if (error && outcome_of(error) != outcome::cancelled) ledger.note_read(error);
      promise.set_value(error);
    };
    async_get(source, asio::bind_executor(io_, std::move(handler)));
    source.finally(Callback{[this, &play] { poll_soon(play); }});
    return future;
  }

 private:
  void poll_soon(const Play& play) {
    play.far_helper.post([this](Subject&) { io_.poll(); });
  }

  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> work_ = asio::make_work_guard(io_);
};

using WithLoop = Future<long> (*)(Loop&, Play&, Subject&, std::shared_ptr<Witness>);

Future<long> chain_through_asio(Loop& loop, Play& play, Subject& /*subject*/,
                                std::shared_ptr<Witness> witness) {
  return loop.hop(play).then(
      [&loop, &play, kept = std::move(witness)] { return loop.fetch(play, kept->job.number); });
}

#ifdef __cpp_impl_coroutine
Future<long> await_asio(Loop& loop, Play& play, Subject& subject,
                        std::shared_ptr<Witness> witness) {
  co_await loop.hop(play);
  subject.touch();
  co_await loop.hop(play);
  subject.touch();
  co_return witness->job.number;
}
#endif

template <WithLoop Method>
void through_asio(Recipe& recipe) {
  const auto loop = std::make_shared<Loop>();
  recipe.set_up.add([](Play& play) { play.set_up_elsewhere(); });
  recipe.prepare.add([](Play&, Job& job) { job.lose_in_drain(); });
  recipe.returned = [loop](Play& play, Subject& subject, const std::shared_ptr<Witness>& witness) {
    return Method(*loop, play, subject, witness);
  };
}

void follow_with_async_get(Recipe& recipe) {
  const auto loop = std::make_shared<Loop>();
  recipe.set_up.add([](Play& play) { play.set_up_elsewhere(); });
  recipe.links.add([loop](Play& play, Link& link) {
    link.when = Link::Runs::on_success;
    link.result =
        loop->fetch_error(play, link.source).then([&link](const std::exception_ptr& error) {
          if (error) read_and_throw_again(error);
          return link.run();
        });
  });
}

}  // namespace

Features asio_features() {
  using namespace trait;
  return {
      {"a chain through Asio", returns_future | threads, returns_future | no_threads,
       through_asio<chain_through_asio>},
      {"async_get", threads, no_threads, follow_with_async_get},
#ifdef __cpp_impl_coroutine
      {"coroutine that awaits Asio", returns_future | threads, returns_future | no_threads,
       through_asio<await_asio>},
#endif
  };
}

}  // namespace crossing

#else

crossing::Features crossing::asio_features() { return {}; }

#endif
