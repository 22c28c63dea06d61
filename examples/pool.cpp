// A pool of four instances that take their calls from one queue. Calls that share a key keep their
// order.
#include <iostream>
#include <string>
#include <vector>

#include <activo/activo.hpp>

// Each instance has its own scratch space, and needs no lock for it.
class PrimeCounter {
 public:
  int count_below(std::size_t limit) {
    sieve_.assign(limit, true);
    int count = 0;
    for (std::size_t n = 2; n < limit; ++n) {
      if (!sieve_[n]) continue;
      ++count;
      for (std::size_t multiple = 2 * n; multiple < limit; multiple += n) sieve_[multiple] = false;
    }
    return count;
  }

 private:
  std::vector<bool> sieve_;
};

int main() {
  activo::Scheduler scheduler{4};
  const auto pool = activo::make_pool<PrimeCounter>(scheduler, 4);

  std::vector<activo::Future<int>> counts;
  for (std::size_t limit = 10; limit <= 100'000; limit *= 10) {
    counts.push_back(pool.call(&PrimeCounter::count_below, limit));
  }
  for (const int count : activo::when_all(counts).get()) std::cout << count << " primes\n";

  std::string word;
  for (const char letter : std::string{"in order"}) {
    pool.post(activo::with(activo::key("word")),
              [&word, letter](PrimeCounter&) { word += letter; });
  }
  scheduler.wait_idle();
  std::cout << word << '\n';
  return counts.back().get() == 9592 && word == "in order" ? 0 : 1;
}
