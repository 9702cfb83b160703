#include "io/codec.h"

#include <zlib.h>
#include <zstd.h>

#include "base/fail.h"

#define DEFLATE_LEVEL 4 // the higher ones take far longer, for a few percent

static _Noreturn void fail_damaged(const char *codec)
{
    gw_fail(GW_ERROR_INPUT, "its %s stream is damaged; copy the file again from where it was recorded", codec);
}

#ifdef GW_HAVE_ISAL
#include <isa-l/igzip_lib.h>

static void *start_gzip(struct gw_pool *pool)
{
    struct inflate_state *state = GW_NEW(pool, struct inflate_state);

    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    return state;
}

static bool step_gzip(void *opaque, struct gw_flow *flow)
{
    struct inflate_state *state = opaque;

    state->next_in = (uint8_t *)flow->input;
    state->avail_in = (uint32_t)flow->input_bytes;
    state->next_out = (uint8_t *)flow->output;
    state->avail_out = (uint32_t)flow->output_bytes;
    if (isal_inflate(state) < 0) {
        fail_damaged("gzip");
    }
    gw_flow_advance(flow, flow->input_bytes - state->avail_in, flow->output_bytes - state->avail_out);
    if (state->block_state != ISAL_BLOCK_FINISH) {
        return false;
    }
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    return true;
}
#else
static void end_gzip(void *stream)
{
    inflateEnd(stream);
}

static void *start_gzip(struct gw_pool *pool)
{
    z_stream *stream = GW_NEW(pool, z_stream);

    if (inflateInit2(stream, MAX_WBITS + 16) != Z_OK) { // 16 asks for the gzip wrapper
        gw_fail(GW_ERROR_MEMORY, "out of memory");
    }
    gw_pool_own(pool, end_gzip, stream);
    return stream;
}

static bool step_gzip(void *opaque, struct gw_flow *flow)
{
    z_stream *stream = opaque;

    stream->next_in = (Bytef *)flow->input;
    stream->avail_in = (uInt)flow->input_bytes;
    stream->next_out = (Bytef *)flow->output;
    stream->avail_out = (uInt)flow->output_bytes;
    int status = inflate(stream, Z_NO_FLUSH);

    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
        fail_damaged("gzip");
    }
    gw_flow_advance(flow, flow->input_bytes - stream->avail_in, flow->output_bytes - stream->avail_out);
    return status == Z_STREAM_END && inflateReset(stream) == Z_OK;
}
#endif

static void end_zstd(void *context)
{
    ZSTD_freeDCtx(context);
}

static void *start_zstd(struct gw_pool *pool)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();

    if (!context) {
        gw_fail(GW_ERROR_MEMORY, "out of memory");
    }
    gw_pool_own(pool, end_zstd, context);
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, 31); // as `zstd --long=31` writes
    return context;
}

static bool step_zstd(void *context, struct gw_flow *flow)
{
    ZSTD_inBuffer input = {flow->input, flow->input_bytes, 0};
    ZSTD_outBuffer output = {flow->output, flow->output_bytes, 0};
    size_t status = ZSTD_decompressStream(context, &output, &input);

    if (ZSTD_isError(status)) {
        fail_damaged("zstd");
    }
    gw_flow_advance(flow, input.pos, output.pos);
    return status == 0;
}

const struct gw_codec *gw_codec_of(struct gw_slice head)
{
    static const struct gw_codec gzip = {"gzip", start_gzip, step_gzip};
    static const struct gw_codec zstd = {"zstd", start_zstd, step_zstd};

    if (head.length >= 2 && memcmp(head.bytes, "\x1f\x8b", 2) == 0) {
        return &gzip;
    }
    // pzstd puts a skippable frame first.
    bool skippable = head.length >= 4 && (head.bytes[0] & 0xF0) == 0x50 && !memcmp(head.bytes + 1, "\x2a\x4d\x18", 3);

    return skippable || (head.length >= 4 && memcmp(head.bytes, "\x28\xb5\x2f\xfd", 4) == 0) ? &zstd : NULL;
}

struct gw_slice gw_deflate(struct gw_pool *pool, struct gw_slice bytes)
{
    uLongf length = compressBound(bytes.length);
    char *packed = gw_reallocate(pool, NULL, length, 1);

    if (compress2((Bytef *)packed, &length, (const Bytef *)bytes.bytes, bytes.length, DEFLATE_LEVEL) != Z_OK) {
        gw_fail(GW_ERROR_MEMORY, "out of memory");
    }
    return (struct gw_slice){packed, length};
}

const char *gw_base64(struct gw_pool *pool, struct gw_slice bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = gw_allocate(pool, bytes.length / 3 + 2, 4);

    for (size_t from = 0, to = 0; from < bytes.length; from += 3) {
        size_t count = gw_min_size(3, bytes.length - from);
        uint32_t bits = 0;

        for (size_t i = 0; i < 3; i++) {
            bits = bits << 8 | (i < count ? (uint8_t)bytes.bytes[from + i] : 0U);
        }
        for (size_t i = 0; i < 4; i++) {
            text[to++] = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
        }
    }
    return text;
}
