cmake_minimum_required(VERSION 4.4)
project(profcast VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Continuous CPU and heap profiler for native Linux programs")
# The number in the libraries' sonames. It rises when a program built for profcast.h would break.
set(PROFCAST_ABI 0)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
else()
  # The build type is the parent project's. If it has none, only our own code is optimised.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()
option(PROFCAST_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
option(PROFCAST_TESTS "Build the tests and benchmarks" OFF)
option(PROFCAST_WERROR "Treat compiler warnings as errors" OFF)

set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_C_COMPILER_ID}}")
  message(FATAL_ERROR "profcast needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, but "
    "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}. Set CC to another compiler, and "
    "configure a new build folder.")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A GCC that is not a distribution's may make no build IDs or position-independent programs unasked.
add_link_options(LINKER:--build-id)
if(PROJECT_IS_TOP_LEVEL)
  include(CheckPIESupported)
  check_pie_supported()
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/Folders.cmake)
include(cmake/Targets.cmake)

foreach(folder base config pprof symbols exporter collector engine viewer cli)
  add_subdirectory(${folder})
endforeach()

if(PROFCAST_INSTALL)
  add_subdirectory(packaging)
endif()

if(PROFCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
