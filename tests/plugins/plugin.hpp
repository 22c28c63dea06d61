// What the plugin offers its host.
#pragma once

#include <string>

#include <activo/activo.hpp>

struct Counter {
  int count = 0;
};

struct Plugin {
  // These two use no type of activo's, so a host of any release can call them.
  int (*work_alone)();  // Returns the plugin's ACTIVO_VERSION_MINOR.
  bool (*is_in_a_call)();

  int (*get)(const activo::Future<int>& future);
  activo::Proxy<Counter> (*self)();
  // The future says whether a method was on its object's turn after it had awaited `signal`.
  activo::Future<bool> (*await_at_home)(const activo::Proxy<Counter>& counter,
                                        const activo::Future<int>& signal);
  // Starts a periodic coroutine, and returns the object that its first tick resumes on.
  activo::Future<std::string> (*tick_at_home)(const activo::Proxy<Counter>& counter,
                                              const activo::Future<int>& signal);
};
