#include "io/protobuf.h"

#include "base/fail.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5
};

#define MAX_VARINT_BYTES 10

static _Noreturn void fail_damaged(const char *what)
{
    gw_fail(GW_ERROR_INPUT, "is damaged: a record %s", what);
}

GW_HOT_INLINE uint64_t take_varint(struct gw_slice *rest)
{
    uint64_t value = 0;

    for (size_t i = 0; i < rest->length && i < MAX_VARINT_BYTES; i++) {
        uint8_t byte = (uint8_t)rest->bytes[i];

        value |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *rest = (struct gw_slice){rest->bytes + i + 1, rest->length - i - 1};
            return value;
        }
    }
    fail_damaged("has a number that never ends");
}

uint64_t gw_proto_varint(struct gw_slice *rest)
{
    return take_varint(rest);
}

struct gw_slice gw_proto_take(struct gw_slice *rest, uint64_t length)
{
    struct gw_slice taken = {rest->bytes, length};

    if (length > rest->length) {
        fail_damaged("claims more bytes than there are");
    }
    *rest = (struct gw_slice){rest->bytes + length, rest->length - length};
    return taken;
}

static int64_t take_fixed(struct gw_slice *rest, size_t length)
{
    int64_t value = 0;

    memcpy(&value, gw_proto_take(rest, length).bytes, length);
    return value;
}

GW_HOT_INLINE bool take_field(struct gw_slice *rest, struct gw_proto_field *field)
{
    if (rest->length == 0) {
        return false;
    }
    uint64_t tag = take_varint(rest);

    *field = (struct gw_proto_field){.number = (uint32_t)(tag >> 3), .value = GW_NULL};
    switch (tag & 7) {
    case WIRE_VARINT:
        field->value = (int64_t)take_varint(rest);
        return true;
    case WIRE_64_BITS:
        field->value = take_fixed(rest, 8);
        return true;
    case WIRE_32_BITS:
        field->value = take_fixed(rest, 4);
        return true;
    case WIRE_BYTES:
        field->bytes = gw_proto_take(rest, take_varint(rest));
        return true;
    default:
        fail_damaged("has a field of no known type");
    }
}

bool gw_proto_next(struct gw_slice *rest, struct gw_proto_field *field)
{
    return take_field(rest, field);
}

bool gw_proto_next_bytes(struct gw_slice *rest, uint32_t number, struct gw_slice *bytes)
{
    for (struct gw_proto_field field; take_field(rest, &field);) {
        if (field.number == number && field.bytes.bytes) {
            *bytes = field.bytes;
            return true;
        }
    }
    return false;
}

struct gw_slice gw_proto_bytes(struct gw_slice message, uint32_t number)
{
    struct gw_slice bytes = {0};

    gw_proto_next_bytes(&message, number, &bytes);
    return bytes;
}

int64_t gw_proto_number(struct gw_slice message, uint32_t number)
{
    for (struct gw_proto_field field; take_field(&message, &field);) {
        if (field.number == number) {
            return field.value;
        }
    }
    return GW_NULL;
}

void gw_proto_read_numbers(struct gw_slice message, struct gw_proto_numbers *numbers)
{
    for (size_t i = 0; i < GW_PROTO_NUMBERS; i++) {
        numbers->at[i] = GW_NULL;
    }
    numbers->last_bytes = (struct gw_proto_field){0};
    for (struct gw_proto_field field; take_field(&message, &field);) {
        if (field.bytes.bytes) {
            numbers->last_bytes = field;
        } else if (field.number < GW_PROTO_NUMBERS) {
            numbers->at[field.number] = field.value;
        }
    }
}
