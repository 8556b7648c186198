# libresolv is the part of glibc that has base64. Each shared library would delay `profcast run`.
profcast_hidden_library(resolv)
profcast_part(flame
  SOURCES data.c graph.c history.c labels.c pack.c page.c sites.c
  USES profcast_viewer profcast_hidden::resolv)
