# Small programs for the end-to-end tests to profile, built as distributions build them: optimised
# and without frame pointers. lib_*: a shared library. linked_*: a program that calls the C API.
enable_language(CXX)
file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  if(name MATCHES "^lib_")
    add_library(host_${name} SHARED ${source})
  else()
    add_executable(host_${name} ${source})
  endif()
  if(name MATCHES "linked_")
    target_link_libraries(host_${name} PRIVATE profcast::profcast)
  endif()
  target_link_libraries(host_${name} PRIVATE profcast_flags Threads::Threads m)
  target_compile_options(host_${name} PRIVATE -O2 -g -fomit-frame-pointer -UNDEBUG)
  set_target_properties(host_${name} PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" C_VISIBILITY_PRESET default CXX_STANDARD 23 CXX_SCAN_FOR_MODULES OFF)
endforeach()

# The safety tests compile these in many ways. This only gives the linter their flags.
file(GLOB programs ${PROJECT_SOURCE_DIR}/tests/e2e/safety/programs/*.c
  ${PROJECT_SOURCE_DIR}/tests/e2e/aarch64/*.c)
add_library(safety_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_include_directories(safety_programs PRIVATE ${PROJECT_SOURCE_DIR})
