#include "base/pack.h"
#include "base/text.h"
#include "export/encoder.h"

static void begin(struct encoder *encoder, bool is_map, size_t count)
{
    msgpack_packer packer = pack_into(&encoder->stream->buffer);
    is_map ? msgpack_pack_map(&packer, count) : msgpack_pack_array(&packer, count);
}

static void end(struct encoder *encoder, bool is_map)
{
    (void)is_map;
    stream_flush_if_full(encoder->stream);
}

static void text(struct encoder *encoder, const char *value)
{
    msgpack_packer packer = pack_into(&encoder->stream->buffer);
    if (value)
        pack_text(&packer, value);
    else
        msgpack_pack_nil(&packer);
}

static void flag(struct encoder *encoder, bool value)
{
    msgpack_packer packer = pack_into(&encoder->stream->buffer);
    pack_flag(&packer, value);
}

static void numbers(struct encoder *encoder, const int64_t *values, size_t count, int64_t repeat,
                    int decimals)
{
    msgpack_packer packer = pack_into(&encoder->stream->buffer);

    for (size_t i = 0; i < count; i++) {
        for (int64_t left = repeat; left > 0 && !encoder->stream->status; left--) {
            if (values[i] < 0 || decimals == 0)
                pack_known(&packer, values[i]);
            else /* one rounding, so it is the double that the JSON's digits parse to */
                msgpack_pack_double(&packer,
                                    (double)values[i] / (double)text_powers_of_ten[decimals]);
            stream_flush_if_full(encoder->stream);
        }
    }
}

const struct encoding msgpack_encoding = {begin, end, text, text, flag, numbers};
