# shellcheck shell=bash disable=SC2154
# ./run portability: other standards, compilers, standard libraries and platforms.
out=$build/portability
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror "-I$root/include")

# Runs each line of its input as a command, several at once.
in_parallel() { xargs -d '\n' -P "$jobs" -n 1 bash -c; }

check_compilers() {
  local libcxx standard compiler flags
  libcxx=$(dirname "$(compgen -G '/usr/lib/llvm-*/include/c++/v1/vector' | tail -n 1)")
  cmake -DPAGE="$root/docs/guide.md" -DPROGRAM="$out/guide.cpp" -P "$root/tests/docs.cmake"
  for standard in 17 20 2b; do
    for compiler in g++ clang++; do
      for flags in "" "-nostdinc++ -isystem $libcxx"; do
        echo "$compiler -std=c++$standard $flags -fno-rtti ${warnings[*]} -fsyntax-only" \
          "-DREAL_MACROS -include $root/tests/platform/macros.cpp $out/guide.cpp"
      done
    done
  done | in_parallel
}

check_real_macros() {
  local macros="-std=c++17 -fsyntax-only -DREAL_MACROS -I$root/include $root/tests/platform/macros.cpp"
  local databases
  databases="-DWITH_DATABASES $(pkg-config --cflags libpq)"
  local qt
  qt="-fPIC $(pkg-config --cflags Qt5Core)"
  # shellcheck disable=SC2016
  sed -n '/^```c++$/,/^```$/p' "$root/docs/integration.md" | grep -v '^```' >"$out/qt.cpp"
  in_parallel <<COMMANDS
x86_64-w64-mingw32-g++-posix -include windows.h $macros
g++ $qt -include QtCore/QObject -include X11/Xlib.h $databases $macros
g++ $qt -std=c++17 -fsyntax-only -I$root/include $out/qt.cpp
COMMANDS
}

# run_core_tests NAME COMPILER RUNNER...
run_core_tests() {
  local folder=$out/$1 compiler=$2 source
  shift 2
  mkdir -p "$folder"
  # One translation unit for the tests, so that the headers are compiled once.
  for source in "$root"/tests/core/*.cpp; do echo "#include \"$source\""; done >"$folder/tests.cpp"
  printf '#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n' >"$folder/main.cpp"
  for source in tests main; do
    echo "$compiler -std=c++17 ${warnings[*]} -Wno-subobject-linkage -I$root/tests" \
      "-isystem $out/include -c $folder/$source.cpp -o $folder/$source.o"
  done | in_parallel
  $compiler -static -pthread "$folder"/*.o -o "$folder/tests.exe"
  timeout 600 "$@" "$folder/tests.exe"
}

check_portability() {
  mkdir -p "$out/include"
  ln -sfn /usr/include/catch2 "$out/include/catch2"
  echo "== C++17, 20 and 23; g++ and clang; libstdc++ and libc++; no RTTI"
  check_compilers
  echo "== After the headers of Windows, Qt and X11"
  check_real_macros
  echo "== Windows, under Wine"
  run_core_tests windows "x86_64-w64-mingw32-g++-posix -Wa,-mbig-obj" \
    env WINEPREFIX="$out/wine" WINEDEBUG=-all wine
  echo "== aarch64, under qemu"
  run_core_tests aarch64 aarch64-linux-gnu-g++ qemu-aarch64
}
