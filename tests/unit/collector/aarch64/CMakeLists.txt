profcast_unit_test(walker_aarch64 profcast_unwind PkgConfig::LIBUNWIND Threads::Threads)
target_compile_definitions(test_walker_aarch64 PRIVATE BUILDS="${CMAKE_CURRENT_BINARY_DIR}")

# fixture_build(SOURCE NAME command...): NAME.so, from that compiler and those options.
function(fixture_build source name)
  cmake_path(ABSOLUTE_PATH source)
  add_custom_command(OUTPUT ${name}.so DEPENDS ${source} VERBATIM
    COMMAND ${ARGN} -shared -fPIC -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} ${source} -o ${name}.so)
  target_sources(test_walker_aarch64 PRIVATE ${name}.so)
endfunction()

function(frames_build name)
  fixture_build(../frames.c frames_${name} ${ARGN})
endfunction()

set(gcc aarch64-linux-gnu-gcc -O2)
set(clang clang-22 --target=aarch64-linux-gnu -O2)
set(signed -mbranch-protection=standard)
frames_build(gcc_plain ${gcc})
frames_build(gcc_unoptimised ${gcc} -O0)
frames_build(gcc_no_fp ${gcc} -fomit-frame-pointer)
frames_build(gcc_signed ${gcc} ${signed})
frames_build(gcc_signed_leaves ${gcc} -march=armv8.3-a -mbranch-protection=pac-ret+leaf+b-key)
frames_build(clang_plain ${clang})
frames_build(clang_no_fp ${clang} -fomit-frame-pointer)
frames_build(clang_signed ${clang} ${signed})
frames_build(sve ${gcc} -march=armv8.2-a+sve -fomit-frame-pointer)
frames_build(bare ${gcc} -fno-asynchronous-unwind-tables -fno-unwind-tables)
frames_build(bare_signed ${gcc} -fno-asynchronous-unwind-tables -fno-unwind-tables ${signed})

fixture_build(waits.c waits_gcc ${gcc})
fixture_build(waits.c waits_clang ${clang})
