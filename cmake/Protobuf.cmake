# Compiles .proto files with protoc-c at build time.
include_guard(GLOBAL)

find_program(PROFCAST_PROTOC_C protoc-c REQUIRED)
# Shared, because Debian's libprotobuf-c.a cannot go into a shared object.
pkg_check_modules(PROFCAST_PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
# All that a tool needs built before it can read the compile commands.
add_custom_target(profcast_generated)

# profcast_protobuf(NAME file.proto...): the static library profcast_NAME. The users of that target
# include folder/file.proto as "folder/file.pb-c.h".
function(profcast_protobuf name)
  set(root ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${root})
  set(generated)
  foreach(file ${ARGN})
    get_filename_component(source ${file} ABSOLUTE)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${root}/${relative})
    add_custom_command(
      OUTPUT ${stem}.c ${stem}.h
      COMMAND ${PROFCAST_PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${root} ${source}
      DEPENDS ${source}
      VERBATIM)
    list(APPEND generated ${stem}.c ${stem}.h)
  endforeach()
  add_library(profcast_${name} STATIC ${generated})
  target_include_directories(profcast_${name} SYSTEM PUBLIC ${root})
  target_link_libraries(profcast_${name} PUBLIC PkgConfig::PROFCAST_PROTOBUF_C)
  add_dependencies(profcast_generated profcast_${name})
endfunction()
