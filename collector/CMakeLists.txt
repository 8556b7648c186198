profcast_part(protocol
  SOURCES protocol/control.c protocol/message.c protocol/region.c protocol/tree.c
  USES profcast_base profcast_config)

if(NOT IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/unwind/${CMAKE_SYSTEM_PROCESSOR})
  message(FATAL_ERROR "profcast runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
file(GLOB processor_sources CONFIGURE_DEPENDS unwind/${CMAKE_SYSTEM_PROCESSOR}/*.c)
profcast_part(unwind
  SOURCES ${processor_sources}
          unwind/eh_frame.c unwind/expression.c unwind/image.c unwind/libunwind.c unwind/memory.c
          unwind/modules.c unwind/row.c unwind/rule.c unwind/step.c unwind/walker.c
  USES profcast_protocol)

profcast_part(ledger
  SOURCES ledger.c live_set.c locals.c poisson.c storage.c
  USES profcast_protocol)

profcast_part(lookup SOURCES libc/lookup.c USES profcast_unwind)

add_library(profcast_collector SHARED
  api.c clash.c cpu.c embed.c envelope.c foreign_runtime.c heap.c imports.c launch.c lifecycle.c link.c
  next.c preload.c signal_share.c signal_stack.c thread.c
  contention.c crash.c custom.c labels.c wall.c wall_account.c wall_visit.c
  libc/optional.c libc/stand_ins.c
  hooks/confinement.c hooks/malloc.c hooks/memory_lock.c hooks/native_calls.c hooks/old_signals.c
  hooks/process.c hooks/signals.c hooks/syscall.c hooks/threads.c hooks/wait.c)
target_link_libraries(profcast_collector PRIVATE profcast_ledger profcast_lookup profcast_unwind)
# Only the public header's folder, so that programs write #include <profcast.h>.
target_include_directories(profcast_collector PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# The compiler must not turn one hook's body into a call of another.
target_compile_options(profcast_collector PRIVATE
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-plt)
# Lazy binding would run the loader inside a signal handler, and the handler must never be unloaded.
target_link_options(profcast_collector PRIVATE LINKER:-z,now,-z,nodelete,-z,defs,--gc-sections)
# Not LINKER:, which would split a path at its commas.
target_link_options(profcast_collector PRIVATE -T${CMAKE_CURRENT_SOURCE_DIR}/layout.ld
  -Xlinker --version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(profcast_collector PROPERTIES
  OUTPUT_NAME profcast EXPORT_NAME profcast
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map;${CMAKE_CURRENT_SOURCE_DIR}/layout.ld")
add_library(profcast::profcast ALIAS profcast_collector)

add_library(profcast_locks SHARED locks/locks.c)
target_link_libraries(profcast_locks PRIVATE profcast_lookup INTERFACE profcast_collector)
target_include_directories(profcast_locks PRIVATE include)
target_compile_options(profcast_locks PRIVATE -fno-plt)
target_link_options(profcast_locks PRIVATE LINKER:-z,now,-z,nodelete,-z,defs,--gc-sections)
set_target_properties(profcast_locks PROPERTIES
  OUTPUT_NAME profcast-locks EXPORT_NAME locks)
add_library(profcast::locks ALIAS profcast_locks)

# For libc/optional.h. Link-time optimisation would part its directives from their symbols, and musl
# has none of the functions that _FORTIFY_SOURCE calls.
foreach(part base config protocol unwind ledger lookup collector locks)
  target_compile_options(profcast_${part} PRIVATE -fno-lto -Wp,-U_FORTIFY_SOURCE)
endforeach()
# lld refuses an import with an empty version. As a library, the flag comes after the user's LDFLAGS.
foreach(library profcast_collector profcast_locks)
  target_link_libraries(${library} PRIVATE -fuse-ld=bfd)
endforeach()
set_source_files_properties(libc/optional.c PROPERTIES COMPILE_OPTIONS -fno-builtin)
set_target_properties(profcast_collector profcast_locks PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROFCAST_ABI} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
