// A bounds-checked reader of the protobuf wire format. Damage is a failure (base/fail.h).
#pragma once

#include "base/text.h"

struct gw_proto_field {
    uint32_t number;
    int64_t value;         // GW_NULL in a field of bytes
    struct gw_slice bytes; // NULL in a field that is a number
};

// Each takes from the front of `rest`.
uint64_t gw_proto_varint(struct gw_slice *rest);
struct gw_slice gw_proto_take(struct gw_slice *rest, uint64_t length);
bool gw_proto_next(struct gw_slice *rest, struct gw_proto_field *field);
// Takes up to and including the next field of bytes that has this number.
bool gw_proto_next_bytes(struct gw_slice *rest, uint32_t number, struct gw_slice *bytes);

// The first such field of a message; NULL bytes or GW_NULL where there is none.
struct gw_slice gw_proto_bytes(struct gw_slice message, uint32_t number);
int64_t gw_proto_number(struct gw_slice message, uint32_t number);

#define GW_PROTO_NUMBERS 44

// All numeric fields of a message in one pass, by field number.
struct gw_proto_numbers {
    int64_t at[GW_PROTO_NUMBERS];
    struct gw_proto_field last_bytes; // its last field of bytes
};

void gw_proto_read_numbers(struct gw_slice message, struct gw_proto_numbers *numbers);
