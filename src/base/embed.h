// Builds a file of the source tree into the program, as a text that ends in a NUL.
#pragma once

#define GW_EMBED(symbol, path)                                                                                  \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" GW_SOURCE_ROOT path "\"\n.byte 0\n.popsection\n"); \
    extern const char symbol[] __attribute__((visibility("hidden"))) // NOLINT(bugprone-macro-parentheses)
