// A bounded buffer with no mutex and no condition variable. Guards do the waiting.
#include <deque>
#include <iostream>
#include <thread>

#include <activo/activo.hpp>

class Buffer {
 public:
  bool has_room() const { return items_.size() < 3; }
  bool has_items() const { return !items_.empty(); }

  void put(int item) { items_.push_back(item); }
  int take() {
    const int item = items_.front();
    items_.pop_front();
    return item;
  }

 private:
  std::deque<int> items_;
};

struct BufferProxy : activo::Proxy<Buffer> {
  ACTIVO_METHOD_WITH(put, activo::when(&Buffer::has_room))
  ACTIVO_METHOD_WITH(take, activo::when(&Buffer::has_items))
};

int main() {
  activo::Scheduler scheduler;
  const BufferProxy buffer{activo::make_active<Buffer>(scheduler)};

  std::thread producer{[buffer] {
    for (int i = 1; i <= 100; ++i) buffer.put(i).wait();  // Waits while the buffer is full.
  }};
  int sum = 0;
  for (int i = 0; i < 100; ++i) sum += buffer.take().get();  // Waits while it is empty.
  producer.join();

  std::cout << "sum: " << sum << '\n';
  return sum == 5050 ? 0 : 1;
}
