/* Included by _scan.c: the optional fast form of bulk/unescape.py's unescape_with_numpy(). */

enum { LOW = 1, HIGH = 2, DOUBTFUL = 4 };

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

/* Copies up to `stop`, which ends the value that holds the first `sign`, if there is one. */
INLINE byte *unescape_value(const byte *at, const byte *sign, const byte *stop, byte *out, const byte *end,
                            int lowest, Sieve sieve, byte *found) {
    for (; sign; sign = memchr(at, '%', stop - at)) {
        memcpy(out, at, sign - at);
        byte *run = out += sign - at;
        int value;
        for (at = sign; (value = escape_at(at, stop)) >= 0x80; at += 3) *out++ = value;
        if (out > run) {
            const uint32_t seen = see_utf8(sieve, run, out, end);
            *found |= HIGH;
            if (seen & INVALID || (may_trip(seen) && trips_signs(run, out, end, sieve.signs, 0))) *found |= DOUBTFUL;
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
    Py_buffer starts, source, signs, summaries, target, found;
    int lowest;
    if (!PyArg_ParseTuple(args, "w*y*iy*y*w*w*", &starts, &source, &lowest, &signs, &summaries, &target, &found))
        return NULL;
    int32_t *offsets = starts.buf;
    int fits = starts.len == 4 * (found.len + 1) && target.len >= source.len && signs.len == TABLE_ENTRIES * 4 &&
               summaries.len == TABLE_ENTRIES && lowest >= 0 && offsets[0] == 0 && offsets[found.len] <= source.len;
    for (Py_ssize_t i = 0; fits && i < found.len; i++) fits = offsets[i] <= offsets[i + 1];
    if (fits) {
        const Sieve sieve = sieve_of(signs.buf, summaries.buf);
        PyThreadState *thread = source.len >= LARGE_BLOCK ? PyEval_SaveThread() : NULL;
        const byte *at = source.buf, *const last = at + offsets[found.len];
        byte *out = target.buf, *end = out + target.len;
        /* Values without a sign are copied together, on the way to the next sign. */
        for (Py_ssize_t i = 0; i < found.len;) {
            const byte *sign = at < last ? memchr(at, '%', last - at) : NULL;
            const Py_ssize_t saved = (at - (byte *)source.buf) - (out - (byte *)target.buf);
            const Py_ssize_t plain = (sign ? sign : last) - (byte *)source.buf;
            while (i < found.len && offsets[i + 1] <= plain) offsets[++i] -= saved;
            const byte *stop = sign ? (byte *)source.buf + offsets[i + 1] : last;
            if (at < stop) out = unescape_value(at, sign, stop, out, end, lowest, sieve, (byte *)found.buf + i);
            if (sign) offsets[++i] = out - (byte *)target.buf;
            at = stop;
        }
        if (thread) PyEval_RestoreThread(thread);
    }
    Py_buffer *views[] = {&starts, &source, &signs, &summaries, &target, &found};
    for (int i = 0; i < 6; i++) PyBuffer_Release(views[i]);
    return fits ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "bad offsets, or a buffer of the wrong size");
}
