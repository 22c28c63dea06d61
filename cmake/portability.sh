# shellcheck shell=bash disable=SC2154
# ./run portability [STAGE...]: other standards, compilers, standard libraries and platforms.
out=$build/portability
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror "-I$root/include")
# -Og is the level that g++ compiles soonest. It takes a joined file's tests for a header's, and warns.
joined_by_gcc="-Og -Wno-subobject-linkage"

# Runs each line of its input as a command, several at once.
in_parallel() { xargs -d '\n' -P "$jobs" -n 1 bash -c; }

# compile_lines STANDARDS COMPILER...: for each pair, the command that compiles every header of the
# core and the queues, and the guide's program. That has a coroutine, so C++17 gets the README's.
compile_lines() {
  local standard compiler page
  for standard in $1; do
    [[ $standard == 17 ]] && page=readme || page=guide
    for compiler in "${@:2}"; do
      echo "$compiler -std=c++$standard -fno-rtti ${warnings[*]} -fsyntax-only -isystem $out/include" \
        "-DREAL_MACROS -DWITH_DATABASES -include $root/tests/platform/macros.cpp $out/$page.cpp"
    done
  done
}

check_compilers() {
  local libcxx
  libcxx="-nostdinc++ -isystem $(dirname "$(compgen -G '/usr/lib/llvm-*/include/c++/v1/vector' | tail -n 1)")"
  compile_lines "17 20 2b" g++ clang++ "g++ $libcxx" "clang++ $libcxx" i686-linux-gnu-g++ | in_parallel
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

# run_core_tests NAME STANDARD COMPILER LINK_FLAGS [RUNNER...]. From C++20 on, coroutines too.
run_core_tests() {
  local folder=$out/$1 standard=$2 compiler=$3 link_flags=$4 sources=("$root"/tests/core/*.cpp) source
  shift 4
  [[ $standard == 17 ]] || sources+=("$root"/tests/platform/coroutine*.cpp)
  mkdir -p "$folder"
  # One translation unit for the tests, so that the headers are compiled once.
  printf '#include "%s"\n' new "${sources[@]}" >"$folder/tests.cpp"
  # Catch2 2 forgets <new>, which the newest libc++ does not include for it.
  printf '#include <new>\n#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n' >"$folder/main.cpp"
  for source in tests main; do
    echo "$compiler -std=c++$standard ${warnings[*]} -I$root/tests -DCATCH_CONFIG_FAST_COMPILE" \
      "-isystem $out/include -c $folder/$source.cpp -o $folder/$source.o"
  done | in_parallel
  # shellcheck disable=SC2086
  $compiler $link_flags -pthread "$folder"/*.o -o "$folder/tests.exe"
  timeout 900 "$@" "$folder/tests.exe"
}

check_newest() {
  local newest=$out/compilers gcc clang
  has micromamba || { echo "Skipped: they come from conda-forge, through micromamba." && return; }
  from_conda_forge "$newest" gxx clangxx libcxx-devel
  gcc="$newest/bin/g++ $joined_by_gcc"
  clang="$newest/bin/clang++ -stdlib=libc++"
  "$newest/bin/g++" --version | head -n 1
  "$newest/bin/clang++" --version | head -n 1
  compile_lines "17 20 26" "$gcc" "$clang" | in_parallel
  run_core_tests newest_gcc 26 "$gcc" "-Wl,-rpath,$newest/lib"
  run_core_tests newest_clang 26 "$clang" "-L$newest/lib -Wl,-rpath,$newest/lib"
}

check_windows() {
  local mingw=x86_64-w64-mingw32-g++-posix wine=(env WINEPREFIX="$out/wine" WINEDEBUG=-all wine)
  $mingw -std=c++17 "${warnings[@]}" "-I$root/tests" -O1 -static -pthread \
    "$root/tests/platform/ending_threads.cpp" -o "$out/ending_threads.exe"
  "${wine[@]}" "$out/ending_threads.exe"
  # clang lays this file out by Microsoft's ABI. It needs no library of Microsoft's, so MinGW links it.
  local headers
  headers=$(dirname "$($mingw -print-libgcc-file-name)")/include/c++
  clang++ --target=x86_64-pc-windows-msvc -std=c++17 -fno-ms-compatibility -fgnuc-version=12 -w \
    -fno-stack-protector "-I$root/include" -isystem "$headers" -isystem "$headers/x86_64-w64-mingw32" \
    -isystem /usr/x86_64-w64-mingw32/include -c "$root/tests/platform/padded_guard.cpp" -o "$out/guard.o"
  $mingw -static "$out/guard.o" -o "$out/padded_guard.exe"
  "${wine[@]}" "$out/padded_guard.exe"
  run_core_tests windows 17 "$mingw -Wa,-mbig-obj $joined_by_gcc" -static "${wine[@]}"
}

check_portability() {
  local stages=${*:-compilers macros newest 32-bit windows aarch64} stage
  # Other compilers must not see the rest of this system's headers.
  mkdir -p "$out/include"
  ln -sfn /usr/include/{catch2,sqlite3.h} \
    "$(pkg-config --variable=includedir libpq)"/{libpq-fe,postgres_ext,pg_config_ext}.h "$out/include"
  cmake -DPAGE="$root/README.md" -DPROGRAM="$out/readme.cpp" -P "$root/tests/docs.cmake"
  cmake -DPAGE="$root/docs/guide.md" -DPROGRAM="$out/guide.cpp" -P "$root/tests/docs.cmake"
  for stage in $stages; do
    echo "== $stage (at $SECONDS s)"
    case $stage in
      compilers) check_compilers ;;
      macros) check_real_macros ;;
      newest) check_newest ;;
      32-bit) run_core_tests i686 20 "i686-linux-gnu-g++ $joined_by_gcc" -static ;;
      windows) check_windows ;;
      aarch64) run_core_tests aarch64 17 "aarch64-linux-gnu-g++ $joined_by_gcc" -static qemu-aarch64 ;;
      *) echo "The stages are: compilers, macros, newest, 32-bit, windows and aarch64." >&2 && return 2 ;;
    esac
  done
  echo "== passed (at $SECONDS s)"
}
