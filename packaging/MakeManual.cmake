# cmake -DPROFCAST=COMMAND -DVERSION=... -DPAGE=FILE -P: fills in profcast.1.in.
cmake_minimum_required(VERSION 4.4)
execute_process(COMMAND ${PROFCAST} manual OUTPUT_VARIABLE reference COMMAND_ERROR_IS_FATAL ANY)
string(TIMESTAMP date %Y-%m-%d UTC)
file(READ ${CMAKE_CURRENT_LIST_DIR}/profcast.1.in template)
string(CONFIGURE "${template}" page @ONLY)
file(WRITE ${PAGE} "${page}")
