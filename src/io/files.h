// Thin, checked layers over the file system. Descriptors belong to a pool.
#pragma once

#include "base/text.h"
#include "base/vector.h"

// Closes the descriptor when the pool is freed, and returns it.
int gw_own_descriptor(struct gw_pool *pool, int descriptor);

// Returns 0 only at the end of the file.
size_t gw_read_some(int descriptor, char *into, size_t wanted);
// Returns fewer bytes than wanted only at the end of the file.
size_t gw_read_fully(int descriptor, char *into, size_t wanted);
void gw_read_at(int descriptor, char *into, size_t wanted, uint64_t offset);
// Returns false, with errno set, if it cannot write them all.
bool gw_write_fully(int descriptor, const char *bytes, size_t length);

const char *gw_temporary_folder(void);
// A file with no name, so that it goes with the process however that ends.
int gw_temporary_file(struct gw_pool *pool);

// Maps a whole file for as long as the pool lives.
struct gw_slice gw_map_file(struct gw_pool *pool, int descriptor);

bool gw_exists(const char *path);
bool gw_is_folder(const char *path);
bool gw_same_file(const char *a, const char *b);
// With all links followed; the path as it is, if it leads to nothing that has a name.
const char *gw_real_path(struct gw_pool *pool, const char *path);
const char *gw_base_name(const char *path);
const char *gw_folder_of(struct gw_pool *pool, const char *path);

// Appends the files in and below a folder, hidden ones aside, with numbers in order: rank2 before rank10.
void gw_list_files(struct gw_pool *pool, const char *folder, gw_texts *paths);

// The same for those of a folder's files and folders whose names have `part`, in any case.
gw_texts gw_list_files_named(struct gw_pool *pool, const char *folder, const char *part);

// A number that changes when the file is written or replaced. 0 for anything but a plain file.
uint64_t gw_file_version(const char *path);
