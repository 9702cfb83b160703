// Texts that are made from the descriptions in options.c and from the library's list of reports.
#pragma once

#include <stdbool.h>
#include <stdio.h>

void print_help(FILE *out);

// For one report or command. Returns false if there is none of that name.
bool print_help_on(const char *topic);

// "man", "bash", "zsh" or "fish". Returns false for anything else.
bool print_generated(const char *what);
