#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

// What any thread writes to stderr while `work` runs.
template <class Work>
std::string stderr_of(Work work) {
  std::FILE* const file = std::tmpfile();
  const int real = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  work();
  dup2(real, STDERR_FILENO);
  close(real);
  std::string text;
  std::rewind(file);
  for (int c = 0; (c = std::fgetc(file)) != EOF;) text += static_cast<char>(c);
  std::fclose(file);
  return text;
}
