#include "io/json.h"

#include "base/units.h"

static void stop(struct gw_json *json, enum gw_json_fault fault)
{
    if (json->fault == GW_JSON_SOUND) {
        json->fault = fault;
    }
    json->at = json->end;
}

void gw_json_refuse(struct gw_json *json)
{
    stop(json, json->at >= json->end ? GW_JSON_SHORT : GW_JSON_SYNTAX);
}

// ---- Strings ----

// The four hex digits of a \u escape, or GW_NONE.
static uint32_t read_hex(const char *digits)
{
    uint32_t value = 0;

    for (int i = 0; i < 4; i++) {
        char digit = gw_to_lower(digits[i]);

        if (!gw_is_digit(digit) && (digit < 'a' || digit > 'f')) {
            return GW_NONE;
        }
        value = value * 16 + (uint32_t)(gw_is_digit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return value;
}

static char simple_escape(char letter)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *found = letter ? strchr(letters, letter) : NULL;

    return (char)(found ? "\"\\/\b\f\n\r\t"[found - letters] : '\0');
}

static bool is_valid_escape(const char *backslash)
{
    return simple_escape(backslash[1]) || (backslash[1] == 'u' && read_hex(backslash + 2) != GW_NONE);
}

static struct gw_json_string read_quoted(struct gw_json *json)
{
    const char *start = json->at + 1;
    bool escaped = false;

    for (const char *at = start; (at = json->scanner->find_string_stop(at)) < json->end; at++) {
        if (*at == '"') {
            json->at = at + 1;
            return (struct gw_json_string){{start, (size_t)(at - start)}, escaped};
        }
        if (at[0] == '\0' && at + 1 < json->end &&
            at[1] == '\0') { // a block that a crash left empty may join two strings
            stop(json, GW_JSON_SYNTAX);
            return (struct gw_json_string){0};
        }
        escaped = true;
        if (*at == '\\' && is_valid_escape(at)) {
            at++;
        } else {
            json->repaired = true;
        }
    }
    stop(json, GW_JSON_SHORT);
    return (struct gw_json_string){0};
}

struct gw_json_string gw_json_any_string(struct gw_json *json)
{
    if (gw_json_peek(json) == '"') {
        return read_quoted(json);
    }
    gw_json_skip(json);
    return (struct gw_json_string){0};
}

// Returns the escape's length. Texts end at a NUL, so that becomes U+FFFD, as does half a surrogate pair.
static size_t put_unicode_escape(struct gw_buffer *out, const char *at, const char *end)
{
    uint32_t unit = read_hex(at + 2);
    uint32_t next = end - at >= 12 && at[6] == '\\' && at[7] == 'u' ? read_hex(at + 8) : GW_NONE;

    if (unit >> 10 == 0xD800 >> 10 && next >> 10 == 0xDC00 >> 10) {
        gw_put_utf8(out, 0x10000 + ((unit & 0x3FF) << 10 | (next & 0x3FF)));
        return 12;
    }
    gw_put_utf8(out, unit == 0 || unit >> 11 == 0xD800 >> 11 ? GW_REPLACEMENT_CHARACTER : unit);
    return 6;
}

struct gw_slice gw_json_unescape(struct gw_json_string string, struct gw_buffer *scratch)
{
    if (!string.escaped) {
        return string.raw;
    }
    const char *end = string.raw.bytes + string.raw.length;

    scratch->length = 0;
    for (const char *at = string.raw.bytes; at < end;) {
        if (*at == '\0') {
            gw_put_utf8(scratch, GW_REPLACEMENT_CHARACTER);
            at++;
        } else if (*at != '\\' || at + 1 == end || !is_valid_escape(at)) {
            gw_put_char(scratch, *at++);
        } else if (at[1] == 'u') {
            at += put_unicode_escape(scratch, at, end);
        } else {
            gw_put_char(scratch, simple_escape(at[1]));
            at += 2;
        }
    }
    return (struct gw_slice){gw_buffer_text(scratch), scratch->length};
}

// ---- Other values ----

static bool is_word_byte(char byte)
{
    return gw_is_alphanumeric(byte) || byte == '.' || byte == '-' || byte == '+' || byte == '/' || byte == '_';
}

static bool is_number_or_literal(struct gw_slice word)
{
    if (word.length > 0 && gw_is_digit(word.bytes[word.length - 1])) {
        return true;
    }
    return gw_slice_is(word, "true") || gw_slice_is(word, "false") || gw_slice_is(word, "null");
}

static void skip_word(struct gw_json *json)
{
    const char *start = json->at;

    while (is_word_byte(*json->at)) {
        json->at++;
    }
    if (json->at >= json->end || (json->at == start && *start != ',' && *start != '}')) {
        gw_json_refuse(json);
    } else if (!is_number_or_literal((struct gw_slice){start, (size_t)(json->at - start)})) {
        json->repaired = true;
    }
}

// A stray quote would turn all that follows inside out. Looking at what comes after each string finds it at once.
static void skip_inner_string(struct gw_json *json)
{
    gw_json_string(json);
    char next = gw_json_peek(json);

    if (next != ',' && next != ':' && next != ']' && next != '}') {
        gw_json_refuse(json);
    }
}

static void skip_container(struct gw_json *json)
{
    char closers[GW_JSON_MAX_DEPTH];
    unsigned depth = 0;

    do {
        json->at = json->scanner->find_structure(json->at);
        char byte = *json->at;

        if (byte == '"') {
            skip_inner_string(json);
        } else if (byte != '[' && byte != '{') {
            if (depth == 0 || byte != closers[--depth]) {
                gw_json_refuse(json);
                return;
            }
            json->at++;
        } else if (json->depth + depth < GW_JSON_MAX_DEPTH) {
            closers[depth++] = byte == '[' ? ']' : '}';
            json->at++;
        } else {
            stop(json, GW_JSON_TOO_DEEP);
        }
    } while (depth > 0);
}

struct gw_slice gw_json_skip(struct gw_json *json)
{
    char first = gw_json_peek(json);
    const char *start = json->at;

    if (first == '"') {
        gw_json_string(json);
    } else if (first == '[' || first == '{') {
        skip_container(json);
    } else {
        skip_word(json);
    }
    return (struct gw_slice){start, json->fault ? 0 : (size_t)(json->at - start)};
}

int64_t gw_json_any_number(struct gw_json *json, int scale)
{
    struct gw_slice text = gw_json_peek(json) == '"' ? gw_json_string(json).raw : gw_json_skip(json);

    return text.length ? gw_parse_decimal(text, scale) : GW_NULL;
}

// ---- Containers ----

// Passes the comma between two members, or else the end of their container.
static bool next_member(struct gw_json *json, bool first, char closer)
{
    unsigned commas = 0;

    for (; gw_json_peek(json) == ','; json->at++) {
        commas++;
    }
    if (*json->at == closer) {
        json->repaired |= commas > 0;
        json->at++;
        return false;
    }
    if (json->at >= json->end || (!first && commas == 0)) {
        gw_json_refuse(json);
        return false;
    }
    json->repaired |= commas > (first ? 0U : 1U);
    return true;
}

bool gw_json_next_item(struct gw_json *json, bool first)
{
    return next_member(json, first, ']');
}

bool gw_json_next_key(struct gw_json *json, bool first, struct gw_slice *key)
{
    if (!next_member(json, first, '}')) {
        return false;
    }
    *key = *json->at == '"' ? gw_json_string(json).raw : (struct gw_slice){0};
    if (!key->bytes || gw_json_peek(json) != ':') {
        gw_json_refuse(json);
        return false;
    }
    json->at++;
    gw_json_peek(json);
    return true;
}
