/* The optional fast form of scan.py's scan_with_codec(), and shortcuts for the modules beside it.
 *
 * It knows no encoding but UTF-8 and UTF-16: code pages come as tables made from Python's codecs.
 * It never reports an error. A line that it cannot decode is marked suspect, for Python to redo.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

enum { UTF8, UTF16_LE, UTF16_BE, SINGLE_BYTE, DOUBLE_BYTE, EBCDIC };
enum { LOW = 1, HIGH = 2, DOUBTFUL = 4 };
enum { LARGE_BLOCK = 16384 }; /* for less, handing over the GIL costs more than it gains */
enum { THRESHOLD = 100, TABLE_ENTRIES = 0x10000 };

#define INLINE static inline Py_ALWAYS_INLINE /* keeps a Line in registers */

typedef uint8_t byte;

/* What a byte, or a pair of bytes, spells in a code page. Its length is 0 if that is nothing. */
typedef struct {
    byte utf8[3], length;
    uint32_t code;
} Character;

/* Where a line's UTF-8 goes on, and the union of its characters' signs so far. */
typedef struct {
    byte *out;
    const uint32_t *signs;
    uint32_t seen;
    int could_be_utf8;
} Line;

/* Returns how many of these eight bytes are ASCII before one is not. */
INLINE int ascii_prefix(const byte *at) {
#if defined(__GNUC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    uint64_t word;
    memcpy(&word, at, 8);
    word &= 0x8080808080808080u;
    return word ? __builtin_ctzll(word) / 8 : 8;
#else
    int count = 0;
    while (count < 8 && at[count] < 0x80) count++;
    return count;
#endif
}

INLINE const byte *skip_ascii(const byte *at, const byte *stop) {
    for (int count; stop - at >= 8; at += 8)
        if ((count = ascii_prefix(at)) < 8) return at + count;
    while (at < stop && *at < 0x80) at++;
    return at;
}

INLINE const byte *copy_ascii(Line *line, const byte *at, const byte *stop) {
    for (; stop - at >= 8; at += 8, line->out += 8) {
        memcpy(line->out, at, 8);
        int count = ascii_prefix(at);
        if (count < 8) {
            line->out += count;
            return at + count;
        }
    }
    while (at < stop && *at < 0x80) *line->out++ = *at++;
    return at;
}

INLINE int continues(byte value) { return (value & 0xC0) == 0x80; }

/* Applies the rule in sieve.py to valid UTF-8. */
static int weighs_little(const byte *at, const byte *stop, const uint32_t *signs) {
    uint32_t weight = 0, previous = 0, before = 0;
    while (at < stop) {
        int length = *at < 0x80 ? 1 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
        uint32_t entry = length == 1   ? *at
                         : length == 2 ? (at[0] & 0x1F) << 6 | (at[1] & 0x3F)
                         : length == 3 ? (at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F)
                                       : 0xFFFF;
        uint32_t sign = signs[entry];
        if ((weight += entry == before ? 0 : sign & 0xFF) >= THRESHOLD || (previous >> 8 & sign >> 16 & 0xFF)) return 0;
        previous = sign;
        before = entry;
        at += length;
    }
    return 1;
}

/* Few lines have any weight, or both halves of a pair, so few are read a second time. */
INLINE int is_clear(const Line *line, const byte *start) {
    uint32_t seen = line->seen;
    return !((seen | (seen >> 8 & seen >> 16)) & 0xFF) || weighs_little(start, line->out, line->signs);
}

/* Validates UTF-8 and gathers its signs, without writing it. */
INLINE int check_utf8(Line *line, const byte *at, const byte *stop) {
    while ((at = skip_ascii(at, stop)) < stop) {
        /* A loop for each length: computing it would make every character wait for the one before. */
        const byte *start = at;
        for (; stop - at >= 3; at += 3) {
            uint32_t lead = at[0] ^ 0xE0, middle = at[1] ^ 0x80, last = at[2] ^ 0x80;
            if ((lead << 2 | middle | last) > 0x3F) break;
            uint32_t code = lead << 12 | middle << 6 | last;
            if (code < 0x800 || code >> 11 == 0x1B) return 0;
            line->seen |= line->signs[code];
        }
        for (; stop - at >= 2 && *at >= 0xC2 && *at < 0xE0 && continues(at[1]); at += 2)
            line->seen |= line->signs[(at[0] & 0x1F) << 6 | (at[1] & 0x3F)];
        if (at > start) continue;
        if (*at < 0xF0 || stop - at < 4 || !continues(at[1]) || !continues(at[2]) || !continues(at[3])) return 0;
        uint32_t plane = (*at & 0x0F) << 2 | (at[1] >> 4 & 3);
        if (plane < 1 || plane > 16) return 0;
        at += 4;
    }
    return 1;
}

/* Tells whether the rest of a line, from its first byte beyond ASCII, is valid UTF-8. */
INLINE int could_be_utf8(Line trial, const byte *at, const byte *stop) {
    /* One branch for both bytes, because each alone is a toss-up in legacy text. */
    return stop - at >= 2 && ((at[0] >= 0xC2) & continues(at[1])) && check_utf8(&trial, at, stop);
}

INLINE void put(Line *line, const Character *character) {
    line->seen |= line->signs[(uint16_t)character->code];
    int length = character->length & 3;
    memcpy(line->out, character, 4); /* one store; the target has a byte to spare */
    line->out += length;
}

INLINE int from_table(Line *line, const byte *at, const byte *stop, const Character *table) {
    for (; at < stop; at++) {
        if (!table[*at].length) return 0;
        put(line, &table[*at]);
    }
    return 1;
}

INLINE int from_single_bytes(Line *line, const byte *at, const byte *stop, const Character *table) {
    at = copy_ascii(line, at, stop);
    line->could_be_utf8 = could_be_utf8(*line, at, stop);
    return from_table(line, at, stop, table);
}

INLINE int from_double_bytes(Line *line, const byte *at, const byte *stop, const Character *table) {
    at = copy_ascii(line, at, stop);
    line->could_be_utf8 = could_be_utf8(*line, at, stop);
    while (at < stop) {
        const Character *pair;
        for (; stop - at >= 2 && *at >= 0x80 && (pair = &table[at[0] << 8 | at[1]])->length; at += 2) put(line, pair);
        if (at < stop && *at >= 0x80) {
            if (!table[*at].length) return 0;
            put(line, &table[*at++]);
        }
        at = copy_ascii(line, at, stop);
    }
    return 1;
}

INLINE uint32_t unit_at(const byte *at, int big_endian) {
    return big_endian ? at[0] << 8 | at[1] : at[1] << 8 | at[0];
}

INLINE int from_utf16(Line *line, const byte *at, const byte *stop, int big_endian) {
    for (; stop - at >= 2; at += 2) {
        uint32_t code = unit_at(at, big_endian);
        if (code < 0x80) {
            *line->out++ = code;
        } else if (code >> 11 != 0x1B) {
            line->seen |= line->signs[code];
            if (code >= 0x800) *line->out++ = 0xE0 | code >> 12;
            *line->out++ = code < 0x800 ? 0xC0 | code >> 6 : 0x80 | (code >> 6 & 0x3F);
            *line->out++ = 0x80 | (code & 0x3F);
        } else {
            if (code >= 0xDC00 || stop - at < 4 || unit_at(at + 2, big_endian) >> 10 != 0x37) return 0;
            code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(at += 2, big_endian) & 0x3FF));
            *line->out++ = 0xF0 | code >> 18;
            for (int shift = 12; shift >= 0; shift -= 6) *line->out++ = 0x80 | (code >> shift & 0x3F);
        }
    }
    return at == stop;
}

/* Returns the next aligned newline from a line's start, or `end`. */
INLINE const byte *find_newline(const byte *start, const byte *end, int mode, byte newline) {
    for (const byte *at = start; (at = memchr(at, newline, end - at)); at++) {
        if (mode != UTF16_LE && mode != UTF16_BE) return at;
        int odd = (at - start) & 1;
        if (mode == UTF16_LE && !odd && end - at >= 2 && !at[1]) return at;
        if (mode == UTF16_BE && odd && !at[-1]) return at - 1;
    }
    return end;
}

typedef struct {
    const byte *begin, *end;
    int mode, unit;
    byte newline;
    const Character *table;
    const uint32_t *signs;
} Block;

/* Counts newline bytes, in runs that compilers vectorise. In UTF-16 they need not all be newlines. */
static Py_ssize_t most_lines(const Block *block) {
    Py_ssize_t count = 1;
    const byte *at = block->begin;
    for (; block->end - at >= 128; at += 128) {
        byte found = 0;
        for (int i = 0; i < 128; i++) found += at[i] == block->newline;
        count += found;
    }
    while (at < block->end) count += *at++ == block->newline;
    return count;
}

/* Returns the number of lines. */
static Py_ssize_t fill(const Block *block, int32_t *bounds, int32_t *stops, int32_t *offsets, byte *suspect,
                       byte *data) {
    const int mode = block->mode, unit = block->unit;
    const int may_hold_nul = unit == 2 || memchr(block->begin, 0, block->end - block->begin);
    Py_ssize_t count = 0;
    byte *out = data;
    *bounds++ = *offsets++ = 0;
    for (const byte *at = block->begin; at < block->end; count++) {
        const byte *stop = find_newline(at, block->end, mode, block->newline), *next = stop;
        if (stop < block->end) {
            next += unit;
            if (stop > at && (unit == 1 ? stop[-1] : unit_at(stop - 2, mode == UTF16_BE)) == '\r') stop -= unit;
        }
        Line line = {out, block->signs, 0};
        int sound;
        if (mode == UTF8) {
            memcpy(out, at, stop - at);
            line.out += stop - at;
            sound = check_utf8(&line, at, stop);
        } else if (mode == SINGLE_BYTE) {
            sound = from_single_bytes(&line, at, stop, block->table);
        } else if (mode == EBCDIC) {
            sound = from_table(&line, at, stop, block->table);
        } else if (mode == DOUBLE_BYTE) {
            sound = from_double_bytes(&line, at, stop, block->table);
        } else {
            sound = mode == UTF16_BE ? from_utf16(&line, at, stop, 1) : from_utf16(&line, at, stop, 0);
        }
        sound = sound && !(may_hold_nul && memchr(out, 0, line.out - out));
        suspect[count] = !sound || line.could_be_utf8 || !is_clear(&line, out);
        if (sound) out = line.out;
        stops[count] = stop - block->begin;
        bounds[count] = next - block->begin;
        offsets[count] = out - data;
        at = next;
    }
    return count;
}

static PyObject *scan(PyObject *module, PyObject *args) {
    Py_buffer source, table, signs, target;
    Block block;
    PyObject *result = NULL, *arrays[4] = {NULL};
    if (!PyArg_ParseTuple(args, "y*iby*y*w*", &source, &block.mode, &block.newline, &table, &signs, &target))
        return NULL;
    block.unit = block.mode == UTF16_LE || block.mode == UTF16_BE ? 2 : 1;
    /* No byte of a code page, or unit of UTF-16, becomes more than three bytes of UTF-8. */
    if (block.mode < UTF8 || block.mode > EBCDIC || source.len > INT32_MAX / 4 ||
        target.len <= source.len / block.unit * (block.mode == UTF8 ? 1 : 3) || signs.len != TABLE_ENTRIES * 4 ||
        (block.mode >= SINGLE_BYTE &&
         table.len != (block.mode == DOUBLE_BYTE ? TABLE_ENTRIES : 256) * (Py_ssize_t)sizeof(Character))) {
        PyErr_SetString(PyExc_ValueError, "bad mode, or a buffer of the wrong size");
        goto done;
    }
    block.begin = source.buf;
    block.end = block.begin + source.len;
    block.table = table.buf;
    block.signs = signs.buf;

    Py_ssize_t count = most_lines(&block), sizes[4] = {4 * (count + 1), 4 * count, 4 * (count + 1), count};
    char *buffers[4];
    for (int i = 0; i < 4; i++) {
        if (!(arrays[i] = PyBytes_FromStringAndSize(NULL, sizes[i]))) goto done;
        buffers[i] = PyBytes_AS_STRING(arrays[i]);
    }
    PyThreadState *thread = source.len >= LARGE_BLOCK ? PyEval_SaveThread() : NULL;
    count = fill(&block, (int32_t *)buffers[0], (int32_t *)buffers[1], (int32_t *)buffers[2], (byte *)buffers[3],
                 target.buf);
    if (thread) PyEval_RestoreThread(thread);
    result = Py_BuildValue("nOOOO", count, arrays[0], arrays[1], arrays[2], arrays[3]);
done:
    for (int i = 0; i < 4; i++) Py_XDECREF(arrays[i]);
    PyBuffer_Release(&target);
    PyBuffer_Release(&source);
    PyBuffer_Release(&table);
    PyBuffer_Release(&signs);
    return result;
}

/* Returns the byte that an escape spells, or -1 if there is no escape here. */
INLINE int escape_at(const byte *at, const byte *stop) {
    static const byte hex[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* each digit's value, plus one */
        ['A'] = 11, 12, 13, 14, 15, 16,
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    if (stop - at < 3 || at[0] != '%' || !hex[at[1]] || !hex[at[2]]) return -1;
    return (hex[at[1]] - 1) << 4 | (hex[at[2]] - 1);
}

INLINE byte *unescape_value(const byte *at, const byte *stop, byte *out, int lowest, const uint32_t *signs,
                            byte *found) {
    for (const byte *sign; (sign = memchr(at, '%', stop - at));) {
        memcpy(out, at, sign - at);
        byte *run = out += sign - at;
        int value;
        for (at = sign; (value = escape_at(at, stop)) >= 0x80; at += 3) *out++ = value;
        if (out > run) {
            Line line = {out, signs, 0};
            *found |= check_utf8(&line, run, out) && is_clear(&line, run) ? HIGH : HIGH | DOUBTFUL;
        } else if (value >= lowest) {
            *found |= LOW;
            *out++ = value;
            at += 3;
        } else {
            if (stop - at > 2 && at[1] == 'u') *found |= DOUBTFUL;
            *out++ = *at++;
        }
    }
    memcpy(out, at, stop - at);
    return out + (stop - at);
}

static PyObject *unescape(PyObject *module, PyObject *args) {
    Py_buffer starts, source, signs, target, found;
    int lowest;
    if (!PyArg_ParseTuple(args, "w*y*iy*w*w*", &starts, &source, &lowest, &signs, &target, &found)) return NULL;
    int32_t *offsets = starts.buf;
    int fits = starts.len == 4 * (found.len + 1) && target.len >= source.len && signs.len == TABLE_ENTRIES * 4 &&
               lowest >= 0 && offsets[0] == 0 && offsets[found.len] <= source.len;
    for (Py_ssize_t i = 0; fits && i < found.len; i++) fits = offsets[i] <= offsets[i + 1];
    if (fits) {
        PyThreadState *thread = source.len >= LARGE_BLOCK ? PyEval_SaveThread() : NULL;
        const byte *at = source.buf;
        byte *out = target.buf;
        for (Py_ssize_t i = 0; i < found.len; i++) {
            const byte *stop = (byte *)source.buf + offsets[i + 1];
            if (at < stop) out = unescape_value(at, stop, out, lowest, signs.buf, (byte *)found.buf + i);
            offsets[i + 1] = out - (byte *)target.buf;
            at = stop;
        }
        if (thread) PyEval_RestoreThread(thread);
    }
    Py_buffer *views[] = {&starts, &source, &signs, &target, &found};
    for (int i = 0; i < 5; i++) PyBuffer_Release(views[i]);
    return fits ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "bad offsets, or a buffer of the wrong size");
}

static PyObject *trips(PyObject *module, PyObject *args) {
    PyObject *text, *utf8;
    Py_buffer signs;
    if (!PyArg_ParseTuple(args, "Uy*", &text, &signs)) return NULL;
    PyObject *result = NULL;
    if (signs.len != TABLE_ENTRIES * 4) {
        PyErr_SetString(PyExc_ValueError, "a buffer of the wrong size");
    } else if ((utf8 = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"))) {
        const byte *start = (byte *)PyBytes_AS_STRING(utf8);
        result = PyBool_FromLong(!weighs_little(start, start + PyBytes_GET_SIZE(utf8), signs.buf));
        Py_DECREF(utf8);
    }
    PyBuffer_Release(&signs);
    return result;
}

/* Hashes the words that have a byte outside ASCII, each with the byte before it. A run of digits counts as one. */
static uint64_t fingerprint_of(const byte *at, const byte *stop) {
    uint64_t kept = 0, word = 0;
    for (byte high = 0, was_digit = 0; at <= stop; at++) {
        byte value = at < stop ? *at : 0, is_digit = value >= '0' && value <= '9';
        if (value < '0' || (value > '9' && value < '@')) {
            if (high & 0x80) kept = word;
            word = kept;
            high = 0;
        }
        if (!is_digit || !was_digit) word = (word ^ word >> 29 ^ (is_digit ? '0' : value)) * 0x9E3779B97F4A7C15u + 1;
        high |= value;
        was_digit = is_digit;
    }
    return kept;
}

static PyObject *fingerprints(PyObject *module, PyObject *args) {
    Py_buffer source, spans;
    if (!PyArg_ParseTuple(args, "y*y*", &source, &spans)) return NULL;
    const int32_t *span = spans.buf;
    PyObject *result = PyBytes_FromStringAndSize(NULL, spans.len / 8 * 8);
    for (Py_ssize_t i = 0; result && i < spans.len / 8; i++, span += 2) {
        int fits = 0 <= span[0] && span[0] <= span[1] && span[1] <= source.len;
        uint64_t found = fits ? fingerprint_of((byte *)source.buf + span[0], (byte *)source.buf + span[1]) : 0;
        memcpy(PyBytes_AS_STRING(result) + 8 * i, &found, 8);
    }
    PyBuffer_Release(&source);
    PyBuffer_Release(&spans);
    return result;
}

#include "_spell.c"
#include "_split.c"

static PyMethodDef methods[] = {
    {"costs", costs, METH_VARARGS, "Fill the target with the cost of each text in each language."},
    {"trips", trips, METH_VARARGS, "Tell whether a text trips the signs."},
    {"fingerprints", fingerprints, METH_VARARGS, "Return 64 bits for each pair of a start and a stop in the source."},
    SPLIT_METHODS,
    {"scan", scan, METH_VARARGS, "Fill the target; return (lines, bounds, stops, offsets, suspect), with room to spare."},
    {"unescape", unescape, METH_VARARGS, "Fill the target and `found`, and move the offsets to match."},
    {NULL},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_scan", NULL, 0, methods};

PyMODINIT_FUNC PyInit__scan(void) { return PyModule_Create(&definition); }
