/* Adds to the linker's own script. See sparse.h. */
SECTIONS { .sparse : { *(.bss.sparse) } } INSERT AFTER .bss;
