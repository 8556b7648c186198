pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)

profcast_unit_test(poisson profcast_ledger m)
profcast_unit_test(tree profcast_protocol)
profcast_unit_test(ledger profcast_ledger profcast_engine m)

# The sanitizers' runtimes have their own ideas about signals and stacks.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  include_directories(${CMAKE_SYSTEM_PROCESSOR})
  profcast_unit_test(walker profcast_unwind PkgConfig::LIBUNWIND Threads::Threads)
  profcast_unit_test(walker_steps profcast_unwind PkgConfig::LIBUNWIND PkgConfig::CRYPTO m)
  # Lazy binding, so that the steps pass through PLT stubs and the loader's resolver.
  target_link_options(test_walker_steps PRIVATE LINKER:-z,lazy)
  target_compile_options(test_walker_steps PRIVATE -O2 -fno-builtin)
  target_sources(test_walker_steps PRIVATE frames.c)
  # By far the longest, so ctest starts it first.
  set_tests_properties(walker_steps PROPERTIES COST 10)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    add_subdirectory(aarch64)
  else()
    target_compile_options(test_walker_steps PRIVATE -mno-red-zone)
  endif()

  profcast_unit_test(modules profcast_unwind PkgConfig::LIBUNWIND)
  target_compile_definitions(test_modules PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
  foreach(build_id sha1 none)
    foreach(size 24 56)
      set(plugin plugin_${build_id}_${size})
      add_library(${plugin} MODULE plugin.c)
      target_link_libraries(${plugin} PRIVATE profcast_flags)
      target_compile_definitions(${plugin} PRIVATE FRAME_SIZE=${size})
      target_link_options(${plugin} PRIVATE LINKER:--build-id=${build_id})
      set_target_properties(${plugin} PROPERTIES OUTPUT_NAME ${build_id}_${size} PREFIX "")
      add_dependencies(test_modules ${plugin})
    endforeach()
  endforeach()
endif()

# This only gives the linter the flags for another processor's code.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  file(GLOB sources ${PROJECT_SOURCE_DIR}/collector/unwind/aarch64/*.c aarch64/*.c)
  add_library(aarch64_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(aarch64_sources PRIVATE profcast_flags)
  target_include_directories(aarch64_sources BEFORE PRIVATE aarch64)
  target_compile_definitions(aarch64_sources PRIVATE BUILDS="")
  target_compile_options(aarch64_sources PRIVATE --target=aarch64-linux-gnu
    --sysroot=${PROJECT_BINARY_DIR}/aarch64-root)
endif()
